"""The constants that shape the detector's decisions, in one table.

`benchmarks/ablation.py` switches the parts off through it. Levels are surprises: -log10 of a
p-value. None depends on an alerting setting, so no such setting changes what is learnt.
"""

from math import inf
from typing import NamedTuple


class Parameters(NamedTuple):
    # Scores.
    caps: tuple[float, ...] = (2.5, 4.1, inf, inf, 2.5)
    """The most surprise that each member may claim. Being rare is not yet novel, and nor is being
    far from the record before, which `score_many` cannot know. LOF alone makes a record novel but
    starts no episode: beside a tight cluster it is huge for any value that was missing so far."""
    trusted_weight: float = 40.0
    """Trust that the neighbour distance averages over, so no small cluster vouches for itself."""
    small_cluster: float = 4.0
    """Neighbours this many times nearer than the rest are a cluster of their own."""
    far_neighbors: float = 8.0
    """Once the neighbours' squared distance is this many usual squared residuals, the prediction is
    vague and the residual is discounted. So the edge of the data hides no broken relation."""
    sudden: float = 12.0
    """A move of this many deviations is a step, and never drift."""
    step_clip: float = 6.0
    """Deviations at which one field's step is cut, so that many fields at once weigh more."""
    winsor: float = 6.0
    """Deviations at which values are cut before any variance learns them."""
    memory: float = 2000.0
    """Records over which levels, variances and correlations are learnt."""

    # Calibration.
    least_spread: float = 0.075
    """Far out, a record is e times rarer only if the log of its raw score is this much higher."""
    heavy_tail: float = 4.5
    """Or this times the square of what the neighbour distance needs. That spares light tails."""
    weights: tuple[float, ...] = (0.45, 0.0, 0.4, 0.15, 0.6)
    """Of the members in their mean. LOF ranks mild records poorly, and counts only by itself."""
    handicap: float = 0.45
    """What one member's surprise loses for being the highest of several."""
    lone_handicap: float = 0.3
    """What a record's own surprise loses for standing in for that of all the evidence."""
    leak: float = 0.002
    """The share of records that may teach the calibration although they were extreme."""
    leak_admitted: float = 0.0
    """Those of them with less surprise than this also join the reference."""

    # Evidence.
    least_errors: tuple[float, ...] = (0.05, 0.015, 0.04)
    """Of each kind of chart, as a share of the field's unit or, for activity, of its level. A long
    history makes any shift significant, and one so small matters to nobody."""
    clip: float = 4.0
    """Deviations at which a chart cuts its input, so that one spike is no shift."""
    refutation: float = 12.0
    """The log-likelihood ratio at which a chart drops a shift that its signal has left."""
    probation: float = 128.0
    """Records after a chart's alarm that teach no variance. A fault that oscillates would otherwise
    be learnt each time that it passes through normal."""
    lift_from: float = 1.5
    """A shift below this is too common to raise a record's score."""
    most_added: float = 3.0
    """The most that a shift adds to an ordinary record's score, or duration to an alarm."""
    sum_handicap: float = 1.4
    """What a record's surprise and a shift lose together, as they often have one cause."""
    recurrence_weight: float = 0.8
    """In a record's score. Slight recurrence is mostly chance, and would blur the ranking."""
    most_recurrence: float = 6.0
    """Times the record's own surprise. Ordinary records that become more common are no novelty."""
    recurrence_handicap: float = 4.0
    """Recurrence is tested on many overlapping groups, so it must be this much stronger."""
    lasting: float = 100.0
    """So many alarming records make an episode ten times less likely to be chance."""
    calm_records: float = 8.0
    """So many close an incident. It doubles while the incident keeps coming back."""

    # Levels.
    odd: float = 0.3
    """The odder half of the records lie above this, and witness to later ones like them."""
    stirring: float = 1.0
    """Learning waits while a shift is above this, until it fades or raises an alarm."""
    suspect: float = 1.4
    """A record above this waits in quarantine."""
    calm: float = 2.0
    """Evidence below this counts towards closing an incident."""
    extreme: float = 3.0
    """A record above this teaches no statistic, but for the leak."""
    alarm: float = 3.75
    """Evidence of this level starts an episode, whose suspects are never released."""

    # Memory.
    wait: float = 1000.0
    """The most records for which witnesses and lone suspects wait."""
    thinning: float = 8.0
    """A full reference takes one ordinary record in so many, and so spans as many windows."""
    rare_share: float = 0.25
    """The part of the reference that may outstay its turn because nothing like it has come."""


PLAIN = Parameters()
# In a series a jump is news in itself, and bursts are part of how it behaves. It often has one
# field, where a residual is large only among far neighbours.
SERIES = PLAIN._replace(
    caps=(2.5, 4.1, inf, inf, inf),
    step_clip=20.0,
    sum_handicap=0.6,
    far_neighbors=inf,
    leak=0.1,
    leak_admitted=7.5,
)

WARM_UP = 64
"""Records before the first verdict."""
REVIEW_EVERY = 32
"""Records between two reviews of the quarantine. The reference changes only then."""
LONE_RUN = 3
"""Suspects in a row up to this many are outliers, and more are a movement of the stream."""
