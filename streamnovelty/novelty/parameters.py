"""The detector's constants, in one table. `benchmarks/ablation.py` measures what each part buys.

Levels are surprises: -log10 of a p-value. None depends on an alerting setting, so no such setting
changes what is learnt.
"""

import math
from typing import NamedTuple


class Parameters(NamedTuple):
    # Scores.
    trusted_weight: float = 40.0
    """Trust that the neighbour distance averages over, so a small cluster cannot vouch for itself."""
    rarity_cap: float = 2.5
    """That distance measures rarity, which is not yet novelty, so its surprise stops here."""
    volatility_cap: float = 2.5
    """Nor is a record novel for being far from the one before, which `score_many` cannot know."""
    step_clip: float = 6.0
    """Deviations at which one field's step is cut, so that many fields at once weigh more."""
    x_dead: float = 1.5
    x_sp: float = 2.0
    x_kur: float = 1.0
    x_ns: float = 0.5
    x_wait: float = 8.0
    x_last: float = 100.0
    x_keep: float = 0.75
    x_learn: float = 7.5
    drift_share: float = 0.75
    """The most of a residual that its recent past may explain. A ramp must show in the end."""
    sudden: float = 12.0
    """A residual of this many deviations is a step, which the drift does not follow."""
    shrinkage: float = 0.001
    """Of correlations towards none. It is small, as tight relations are the sharpest sensors."""
    least_memory: float = 0.3
    """Volatility counts as far as some field's lag-one autocorrelation is above this."""
    winsor: float = 6.0
    """Deviations at which values are cut before any variance learns them."""
    memory: float = 2000.0
    """Records over which means, variances and correlations are learnt."""

    # Calibration.
    history: float = 6000.0
    """Raw scores kept for each member."""
    least_spread: float = 0.075
    """Beyond the history, ten times rarer takes at least about a quarter more raw score."""
    agreement: float = 0.5
    """The most surprise that the highest member loses when the others disagree."""
    class_handicap: float = 2.0
    """With known classes the local model ranks best, so the others start this far behind."""
    leak: float = 0.003
    """The share of records that may teach the calibration although they were extreme."""
    leak_is_learnt: bool = False
    """Whether those also join the reference."""

    # Evidence.
    clip: float = 4.0
    """Deviations at which a control chart cuts its input, so that one spike is no shift."""
    surprise_gain: float = 0.75
    """The members' mean surprise is skewed and follows the time of day, so its chart is duller."""
    refutation: float = 12.0
    """The log-likelihood ratio at which a chart drops a shift that its signal has left."""
    x_peak: float = 3.75
    x_cover: float = 4.0
    x_heavy: float = 0.15
    x_rel: float = 1.5
    x_small: float = 0.35
    shift_cap: float = 3.0
    """A shift lifts the scores of ordinary records to just below novel."""
    recurrence_cap: float = 3.0
    """The most surprise that similar suspects add to a record's own."""
    calm_records: float = 8.0
    """So many in a row close an incident. It doubles while the incident keeps coming back."""

    # Levels.
    stirring: float = 0.5
    """Learning waits while a shift is above this, until it fades or raises an alarm."""
    suspect: float = 1.7
    """A record above this waits in quarantine."""
    calm: float = 2.0
    """Evidence below this counts towards closing."""
    extreme: float = 2.7
    """A record above this teaches no statistic, but for the leak."""
    alarm: float = 3.5
    """Evidence of this level starts an episode, whose suspects are never released."""

    # Memory.
    wait: float = 250.0
    """Records after which a suspect that has stayed alone is released."""
    thinning: float = 8.0
    """A full reference takes one ordinary record in so many, and so spans as many windows."""
    rare_share: float = 0.25
    """The part of the reference that may outstay its turn because nothing like it has come."""


PLAIN = Parameters()
# Bursts are part of how a series behaves, so their peaks are learnt much sooner.
SERIES = PLAIN._replace(leak=0.1, leak_is_learnt=True, volatility_cap=math.inf, step_clip=20.0)

WARM_UP = 64
"""Records before the first verdict."""
REVIEW_EVERY = 32
"""Records between two reviews of the quarantine. The reference changes only then."""
