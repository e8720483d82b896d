"""`streamnovelty report`."""

import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from streamnovelty.connectors.cli import options
from streamnovelty.connectors.cli.clashes import check_clashes, check_folder
from streamnovelty.connectors.cli.config import read_config
from streamnovelty.connectors.cli.console import log, report_end
from streamnovelty.connectors.cli.run import run
from streamnovelty.connectors.cli.settings import Settings
from streamnovelty.connectors.kafka.address import is_kafka
from streamnovelty.errors import InputError, SettingsError, StateError

if TYPE_CHECKING:
    from streamnovelty.connectors.web.spool import Spool


def _read_config_of_run(ctx: click.Context, param: click.Parameter, path: str | None) -> str | None:
    """Only the settings that are also flags here take effect, so a replay alerts nobody."""
    as_run = click.Context(run)
    read_config(as_run, param, path)
    ctx.default_map = as_run.default_map
    return path


@click.command()
@click.argument("source", metavar="FILE")
@click.option(
    "--out",
    metavar="FILE.html",
    required=True,
    type=click.Path(dir_okay=False, readable=False, writable=True, allow_dash=True),
    help="Where to write the page.",
)
@click.option("--truth", metavar="FIELD", help="A field that is 1 for anomalies. Never a feature.")
@options.fields
@options.detector
@options.model
@options.memory
@options.file_format
@click.option(
    "--config",
    metavar="FILE.toml",
    is_eager=True,
    callback=_read_config_of_run,
    help="The settings of run. Its outputs, alerts and state are left alone.",
)
def report(out: str, truth: str | None, **flags: Any) -> None:
    """Replay FILE as run would, into one self-contained page.

    The page shows the score and the signals over time, each incident with its reasons, and what
    other values of --false-alarm-every would give.

    \b
    Examples:
      streamnovelty report readings.csv --out readings.html --key device
      streamnovelty report load.csv --out load.html --timeseries --truth anomaly
      streamnovelty report last-week.jsonl --out week.html --config monitor.toml
    """
    from streamnovelty.connectors.web import page
    from streamnovelty.connectors.web.spool import Spool

    settings = Settings(**flags)
    _check(settings, out, truth)
    if truth is not None:
        settings = replace(settings, ignore=(truth, *settings.ignore))
    with closing(Spool()) as spool:
        html = page.render(_replay(settings, truth, spool))
    try:
        with click.open_file(out, "wb") as file:
            file.write(html)
    except OSError as error:
        raise StateError(f"cannot write {out}: {error.strerror}") from error
    log.info("wrote %s (%.1f MB)", out, len(html) / 1e6)


def _check(settings: Settings, out: str, truth: str | None) -> None:
    if is_kafka(settings.source):
        raise SettingsError("report needs input that ends: a file, or - for stdin")
    reads = {"the input": settings.source, "--model": settings.model, "--config": settings.config}
    check_clashes(reads, {"--out": out})
    check_folder(out)
    for role in ("key", "time", "label"):
        if truth and truth.casefold() == (getattr(settings, role) or "").casefold():
            raise SettingsError(f"--truth and --{role} name one field, so the model would see it")


def _replay(settings: Settings, truth: str | None, spool: "Spool") -> dict[str, Any]:
    from streamnovelty.connectors.cli.assemble import assemble
    from streamnovelty.connectors.cli.models import make_detector
    from streamnovelty.connectors.cli.terminal import TerminalView
    from streamnovelty.connectors.web import page
    from streamnovelty.connectors.web.recording import Recording
    from streamnovelty.connectors.web.report import describe_replay

    detector, settings = make_detector(settings)
    heading = page.describe_run(settings.source, settings.roles, detector)
    recording = Recording(spool, detector, settings.roles, settings.time_format, truth)
    del detector  # The monitor makes its own, and a saved one may be large.
    with ExitStack() as stack:
        replay = assemble(settings, sinks=[recording], observers=[recording.on_alert])
        monitor = stack.enter_context(replay)
        if sys.stderr.isatty():  # It hears of no incident, so it is only a progress bar.
            stack.enter_context(TerminalView(sys.stderr).showing(monitor))
        stats = monitor.run()
    if not stats.records:
        raise InputError("the input holds no records, so there is nothing to report")
    if truth is not None and not recording.truth_found:
        raise SettingsError(f"{truth!r} matches no column, so --truth has nothing to compare with")
    report_end(stats, settings.key)
    return heading | page.describe_stats(stats) | describe_replay(recording)
