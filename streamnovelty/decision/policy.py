"""The learning policy: store every record, and trust it as far as it looked ordinary on arrival.

So anomalies do not vouch for the next ones. A lasting change still becomes normal, once it has
supplied all of a record's neighbours.
"""

from streamnovelty.kernels.compile import Array, inline, record

# How many raw scores a record's own is ranked among.
RECENT = 250
# A record ranked above this is left out of local models.
SUSPECT_RANK = 0.99
_FULL_TRUST_RANK, _NO_TRUST_RANK = 0.3, 0.9

# What is kept about a record beside its values. `time` is NaN if it had none.
NOTE = record(rank="f4", score="f4", label="i4", time="f8", clock="f8")


@inline
def trust(rank: float) -> float:
    return min(max((_NO_TRUST_RANK - rank) / (_NO_TRUST_RANK - _FULL_TRUST_RANK), 0.0), 1.0)


@inline
def rank_among_recent(recent: Array, seen: int, raw: float) -> float:
    """Rank the `seen`-th raw score in the ring `recent`, and add it."""
    count, below = min(seen, RECENT), 0
    for i in range(count):
        below += recent[i] < raw
    recent[seen % RECENT] = raw
    return below / (count + 1)
