"""The `streamnovelty` command. Subcommands import the engine only once they run."""

import os
import sys
from typing import Any

import click

from streamnovelty.connectors.cli.console import log_to_stderr, printable
from streamnovelty.connectors.cli.demo import demo
from streamnovelty.connectors.cli.fit import fit
from streamnovelty.connectors.cli.report import report
from streamnovelty.connectors.cli.run import run
from streamnovelty.errors import SettingsError, StreamNoveltyError


class _Commands(click.Group):
    """Ends without a traceback on every error that a user can act on."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with log_to_stderr():
                return super().invoke(ctx)
        except StreamNoveltyError as error:
            click.echo(f"streamnovelty: error: {printable(str(error))}", err=True)
            ctx.exit(2 if isinstance(error, SettingsError) else 1)
        except KeyboardInterrupt:
            ctx.exit(130)
        except BrokenPipeError:
            # Python flushes stdout once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(
    cls=_Commands,
    commands=[run, fit, report, demo],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="streamnovelty")
def main() -> None:
    """Watch a stream of records for behaviour never seen before.

    \b
    Examples:
      streamnovelty demo
      streamnovelty run readings.csv --output scores.jsonl
      streamnovelty report readings.csv --out readings.html
      tail -f metrics.jsonl | streamnovelty run --key host --alert https://example.org/hook
    """
