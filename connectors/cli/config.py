"""`--config FILE.toml`: its settings are named as the flags are, and become their defaults."""

import difflib
import tomllib
from pathlib import Path
from typing import Any

import click

from streamnovelty.connectors.cli.clashes import check_path
from streamnovelty.errors import SettingsError


def read_config(ctx: click.Context, param: click.Parameter, path: str | None) -> str | None:
    if path is None:
        return None
    check_path("--config", path)
    try:
        table = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from error
    known = {p.name: p for p in ctx.command.params if p.name and p is not param}
    ctx.default_map = {}
    for spelt, value in table.items():
        name = spelt.replace("-", "_")
        if name not in known:
            close = difflib.get_close_matches(name.lower(), known, 1)
            hint = f"; did you mean {close[0].replace('_', '-')!r}?" if close else ""
            raise SettingsError(f"{path} has an unknown setting {spelt!r}{hint}")
        try:
            ctx.default_map[name] = _as_given(known[name], value)
        except TypeError as error:
            raise SettingsError(f"in {path}, {spelt!r} must be {error}") from None
    return path


def _as_given(param: click.Parameter, value: Any) -> Any:
    """Turn a value into what the command line would have held, for click to check."""
    if getattr(param, "is_flag", False):
        if not isinstance(value, bool):
            raise TypeError("true or false")
        return value
    if param.name == "kafka":
        if not isinstance(value, dict):
            raise TypeError("a table")
        return _dotted(value)
    if param.multiple:
        return [_text(item) for item in (value if isinstance(value, list) else [value])]
    return _text(value)


def _dotted(table: dict[str, Any], prefix: str = "") -> list[str]:
    """TOML reads `group.id = ...` as a table within a table."""
    pairs = []
    for name, value in table.items():
        if isinstance(value, dict):
            pairs += _dotted(value, f"{prefix}{name}.")
        else:
            text = str(value).lower() if isinstance(value, bool) else _text(value)
            pairs.append(f"{prefix}{name}={text}")
    return pairs


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise TypeError("text or a number")
    return str(value)
