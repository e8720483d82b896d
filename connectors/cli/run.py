"""`streamnovelty run`."""

import sys
from typing import Any

import click

from streamnovelty.connectors.cli import options
from streamnovelty.connectors.cli.console import log, run_to_end, summarise
from streamnovelty.connectors.cli.settings import Settings


@click.command()
@click.argument("source", default="-")
@options.fields
@options.detector
@options.model
@click.option("--output", metavar="DEST", default="-", help="A file or topic.  [default: stdout]")
@options.rejects
@options.operation
@options.file_format
@options.config
def run(**flags: Any) -> None:
    """Score each record of SOURCE, and alert on incidents.

    SOURCE is a CSV or JSON Lines file, - for stdin (the default), or kafka://HOST:PORT/TOPIC.
    Each record gives one line of JSON, in order. Everything else goes to stderr.

    \b
    Examples:
      streamnovelty run readings.csv --ignore serial,note
      streamnovelty run --timeseries < load.csv | grep '"alert":true'
      streamnovelty run today.csv --model normal.model --freeze
      streamnovelty run kafka://localhost:9092/readings --key device --state state \\
          --output kafka://localhost:9092/scores --alert alertmanager://localhost:9093
    """
    from streamnovelty.connectors.cli.assemble import assemble

    settings = Settings(**flags)
    if settings.source == "-" and sys.stdin.isatty():
        log.info("reading what you type, until Ctrl-D; see `streamnovelty run --help`")
    with assemble(settings) as monitor:
        log.info("%s", summarise(run_to_end(monitor)))
