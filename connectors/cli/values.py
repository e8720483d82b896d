"""Reads the values of flags that are more than a number or a word."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import Literal

import click

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_BYTES = {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in {"": 1000, "b": 1000, "i": 1024, "ib": 1024}.items()
}


def duration(value: object) -> timedelta:
    """A bare number is seconds."""
    seconds = _quantity(value, _SECONDS | {"": 1}, "a duration such as 30s, 15m, 2h or 7d")
    return timedelta(seconds=seconds)


def window(value: object) -> int | timedelta | Literal["all"]:
    if str(value).strip().lower() == "all":
        return "all"
    size = _span(value, "a count of records, a duration such as 15m, 2h or 7d, or 'all'")
    if not size:
        raise ValueError("a window cannot be empty; 'all' keeps everything")
    return size


def false_alarm_every(value: object) -> int | timedelta:
    spacing = _span(value, "a count of records, or a duration such as 12h or 30d")
    if not spacing or spacing == 1:
        raise ValueError("it must be at least 2 records, or a duration above 0")
    return spacing


def adapt_after(value: object) -> int | timedelta | Literal["never"]:
    if str(value).strip().lower() == "never":
        return "never"
    return _span(value, "a count of records, a duration such as 2h or 7d, or 'never'") or 0


def rate(value: object) -> float:
    expected = "a share between 0 and 1, such as 0.001 or 0.1%"
    text = str(value).strip()
    try:
        share = float(Decimal(text[:-1]) / 100 if text.endswith("%") else text)
    except (ValueError, ArithmeticError):
        share = 0.0
    if not 0 < share < 1:
        raise ValueError(f"{value!r} is not {expected}")
    return share


def size(value: object) -> int:
    return int(_quantity(value, _BYTES, "a size such as 500MB or 4GiB"))


def one_name(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> str | None:
    """Taking the last of several would silently mix streams that were meant to be apart."""
    if len(set(given)) > 1:
        raise click.BadParameter("it takes one field; join several into one first")
    return given[0] if given else None


def names(ctx: click.Context, param: click.Parameter, lists: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for text in lists for name in text.split(",") if name.strip())


def pairs(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """Flags add to the configuration file's table, so that secrets can stay in the file."""
    texts = [*(ctx.default_map or {}).get(param.name or "", ()), *given]
    if not all("=" in text for text in texts):
        raise click.BadParameter("each must be NAME=VALUE")  # What was given may be a secret.
    return {name.strip(): value for name, _, value in (text.partition("=") for text in texts)}


def _span(value: object, expected: str) -> int | timedelta:
    """A bare number is a count of records."""
    text = str(value).strip()
    if text.endswith("M"):
        raise ValueError(f"{value!r} may mean millions, minutes or months; write digits, m or d")
    return int(text) if text.isdecimal() else timedelta(seconds=_quantity(text, _SECONDS, expected))


def _quantity(value: object, units: dict[str, float] | dict[str, int], expected: str) -> float:
    parts = re.fullmatch(r"(\d{1,8}(?:\.\d*)?|\.\d+) ?([a-z]*)", str(value).strip().lower())
    if not parts or parts[2] not in units:
        raise ValueError(f"{value!r} is not {expected}")
    return float(parts[1]) * units[parts[2]]
