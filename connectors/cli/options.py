"""The flags, in groups that commands share. Each fills the field of `Settings` of its name."""

from collections.abc import Callable
from typing import Any

import click
from click import option

from streamnovelty.connectors.cli import values
from streamnovelty.connectors.cli.config import read_config

Decorator = Callable[[Any], Any]


def _group(*options: Decorator) -> Decorator:
    def add(command: Any) -> Any:
        for decorate in reversed(options):
            command = decorate(command)
        return command

    return add


fields = _group(
    option(
        "--key",
        metavar="FIELD",
        multiple=True,
        callback=values.one_name,
        help="Keep a model for each value of this field, or of the Kafka message key for @key.",
    ),
    option(
        "--time", metavar="FIELD", help="The time field.  [default: found in the first records]"
    ),
    option(
        "--time-format",
        metavar="FORMAT",
        help="A strptime format such as '%d/%m/%Y %H:%M', or the unit: s, ms, us, ns or excel.",
    ),
    option("--label", metavar="FIELD", help="The field that holds a record's known class."),
    option(
        "--ignore",
        metavar="FIELD,...",
        multiple=True,
        callback=values.names,
        help="Fields to leave out.",
    ),
    option(
        "--text",
        metavar="FIELD,...",
        multiple=True,
        callback=values.names,
        help="Fields whose cells are categories, even where they look like numbers.",
    ),
)

detector = _group(
    option(
        "--window",
        metavar="N",
        type=values.window,
        help="What a model remembers: a count, a duration such as 2h, or all.  "
        "[default: 1000, or 5000 with --timeseries]",
    ),
    option(
        "--alert-rate",
        metavar="RATE",
        type=values.rate,
        help="The share of normal records that may be called novel.  [default: 0.001]",
    ),
    option(
        "--false-alarm-every",
        metavar="N",
        type=values.false_alarm_every,
        help="The mean spacing of false incidents for one healthy key: a count of records or a "
        "duration.  [default: 30d or 100000, whichever comes first]",
    ),
    option(
        "--adapt-after",
        metavar="N",
        type=values.adapt_after,
        help="How much of a lasting change makes it normal: a count of records, a duration, or "
        "never.  [default: one window]",
    ),
    option(
        "--timeseries",
        is_flag=True,
        default=None,
        help="Allow for each number's usual level at the record's hour and weekday.",
    ),
    option(
        "--index",
        type=click.Choice(["auto", "exact", "approximate"]),
        help="The neighbour search.  [default: auto]",
    ),
)

model = _group(
    option("--model", metavar="FILE", help="Start each key from this model, made by fit."),
    option("--freeze", is_flag=True, help="Only score against --model; learn nothing."),
)

file_format = _group(
    option(
        "--encoding",
        metavar="NAME",
        default="utf-8-sig",
        help="The text encoding.  [default: UTF-8]",
    ),
    option("--delimiter", metavar="CHAR", help="Between CSV cells: a character, tab or space."),
    option("--decimal", type=click.Choice([".", ","]), help="The decimal mark in CSV."),
    option("--header-line", metavar="N", type=int, help="The CSV header's line, or 0 for none."),
)

rejects = option("--rejects", metavar="DEST", help="Write refused records here, with reasons.")

memory = option(
    "--memory",
    metavar="SIZE",
    type=values.size,
    help="The budget for the models of all keys.  [default: 2GB]",
)

operation = _group(
    option(
        "--alert",
        metavar="URL",
        multiple=True,
        help="Send incidents to a webhook, alertmanager://HOST:PORT or apprise URL. Repeatable.",
    ),
    option("--listen", metavar="[HOST:]PORT", help="Serve a live page, /metrics and /healthz."),
    option("--state", metavar="DIR", help="Keep checkpoints and idle models here, and resume."),
    option(
        "--checkpoint-every",
        metavar="DURATION",
        type=values.duration,
        help="The time between checkpoints.  [default: 10s]",
    ),
    memory,
    option(
        "--kafka",
        metavar="NAME=VALUE",
        multiple=True,
        callback=values.pairs,
        help="A Kafka client setting, such as group.id=plant. Repeatable.",
    ),
)

config = option(
    "--config",
    metavar="FILE.toml",
    is_eager=True,
    callback=read_config,
    help="Read settings, named as these flags are, from a file. Flags win.",
)
