"""Everything that a run can be told, by flags or by a configuration file."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from streamnovelty.schema.names import Names


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The fields are named as the flags are. None leaves the choice to the part concerned."""

    source: str = "-"
    encoding: str = "utf-8-sig"
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    header_line: int | None = None

    key: str | None = None
    time: str | None = None
    time_format: str | None = None
    label: str | None = None
    ignore: tuple[str, ...] = ()
    text: tuple[str, ...] = ()

    window: int | timedelta | Literal["all"] | None = None
    alert_rate: float | None = None
    false_alarm_every: int | timedelta | None = None
    adapt_after: int | timedelta | Literal["never"] | None = None
    timeseries: bool | None = None
    index: str | None = None
    model: str | None = None
    freeze: bool = False

    output: str | None = None
    rejects: str | None = None
    alert: tuple[str, ...] = field(default=(), repr=False)
    listen: str | None = None

    state: str | None = None
    checkpoint_every: timedelta | None = None
    memory: int | None = None
    kafka: dict[str, str] = field(default_factory=dict, repr=False)
    config: str | None = None

    @property
    def roles(self) -> Names:
        return Names(self.key, self.time, self.label, self.ignore, self.text)
