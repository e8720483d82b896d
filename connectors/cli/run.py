"""`streamnovelty run`."""

import sys
from typing import Any

import click

from streamnovelty.connectors.cli import options
from streamnovelty.connectors.cli.console import log, report_end, run_to_end
from streamnovelty.connectors.cli.settings import Settings


@click.command()
@click.argument("source", default="-")
@options.fields
@options.detector
@options.model
@click.option("--output", metavar="DEST", help="A file, a topic, or - for stdout.  [default: -]")
@options.rejects
@options.operation
@options.file_format
@options.config
def run(output: str | None, **flags: Any) -> None:
    """Score each record of SOURCE, and alert on incidents.

    SOURCE is a file of CSV, JSON, line protocol or Parquet, - for stdin (the default), or
    kafka://HOST:PORT/TOPIC.
    Each record gives one line of JSON, in order. Everything else goes to stderr. A terminal shows
    incidents and live counts instead, unless --output is given.

    \b
    Examples:
      streamnovelty run readings.csv --ignore serial,note
      streamnovelty run --timeseries < load.csv | grep '"alert":true'
      streamnovelty run today.csv --model normal.model --freeze
      streamnovelty run kafka://localhost:9092/readings --key device --state state \\
          --output kafka://localhost:9092/scores --alert alertmanager://localhost:9093
    """
    from streamnovelty.connectors.cli.assemble import assemble

    typed = flags["source"] == "-" and sys.stdin.isatty()
    shown = output is None and sys.stdout.isatty() and not typed
    settings = Settings(**flags, output=None if shown else output or "-")
    if typed:
        log.info("reading what you type, until Ctrl-D; see `streamnovelty run --help`")
    if shown:
        log.info("showing incidents; --output - gives each record's line of JSON")
    with assemble(settings, terminal=sys.stdout if shown else None) as monitor:
        stats = run_to_end(monitor)
    report_end(stats, settings.key)
