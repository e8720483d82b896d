"""What `NoveltyDetector` says about a record."""

from typing import Any

import msgspec


class FeatureContribution(msgspec.Struct, frozen=True):
    """An input field's part in a record's novelty. Nested fields have dotted names."""

    name: str
    value: Any
    expected: Any
    share: float


class Neighbor(msgspec.Struct, frozen=True):
    """A past record near the one explained. `age` counts the records learnt since."""

    age: int
    time: float | None
    label: Any
    distance: float
    values: dict[str, Any]


class Explanation(msgspec.Struct, frozen=True):
    """The responsible fields, most responsible first, and the nearest past records."""

    features: list[FeatureContribution]
    neighbors: list[Neighbor]


class Assessment(msgspec.Struct, gc=False):
    """A verdict. During warm-up `ready` is false, nothing is novel and the numbers mean little.

    `label` is the nearest known class. `evidence` is what an incident opens on, and `in_incident`
    whether one is open with this record. `adapted` marks the first record after an incident's
    pattern has become normal. Only the batch calls attach an `explanation`, and only to records
    that are novel or open an incident. `bad_values` says, by field, why a value was left out, and
    `retyped` names the fields that hold both numbers and words from this record on.
    """

    score: float
    lof: float
    local: float
    p_value: float
    novel: bool
    ready: bool
    label: Any = None
    explanation: Explanation | None = None
    evidence: float = 0.0
    in_incident: bool = False
    adapted: bool = False
    bad_values: dict[str, str] | None = None
    retyped: tuple[str, ...] = ()
