"""`streamnovelty fit`."""

from collections import deque
from contextlib import closing
from dataclasses import replace
from typing import Any

import click

from streamnovelty.connectors.cli import options
from streamnovelty.connectors.cli.clashes import check_clashes, check_folder
from streamnovelty.connectors.cli.console import log
from streamnovelty.connectors.cli.settings import Settings
from streamnovelty.connectors.kafka.address import is_kafka
from streamnovelty.errors import InputError, SettingsError
from streamnovelty.monitor.ports import Batch


@click.command()
@click.argument("source", metavar="FILE")
@click.option("--model", metavar="FILE", required=True, help="Where to save the model.")
@options.fields
@options.detector
@options.rejects
@options.file_format
def fit(model: str, key: str | None, **flags: Any) -> None:
    """Learn a reference set, for run --model.

    Every record of FILE is taken as normal, and unless --window is given, the model keeps them all.
    It is one model whatever the keys: --key only leaves that field out. The model remembers which
    fields were left out or read as text.

    \b
    Example:
      streamnovelty fit last-week.csv --model normal.model
      streamnovelty run today.csv --model normal.model --freeze
    """
    from streamnovelty import NoveltyDetector
    from streamnovelty.connectors.cli.assemble import assemble, open_source
    from streamnovelty.connectors.cli.models import save_model

    settings = Settings(**flags)
    if is_kafka(settings.source):
        raise SettingsError("fit needs input that ends: a file, or - for stdin")
    if model == "-":
        raise SettingsError("--model takes the name of a file")
    check_folder(model)
    check_clashes({"the input": settings.source}, {"--model": model, "--rejects": settings.rejects})
    if key is not None:
        if settings.timeseries:
            raise SettingsError("fit learns one series, so --timeseries cannot go with --key")
        settings = replace(settings, ignore=(*settings.ignore, key))
    source: Any
    with closing(open_source(settings)) as source:
        if settings.window is None:
            source = _ReadAhead(source)
            usual: Any = NoveltyDetector(timeseries=bool(settings.timeseries)).window
            settings = replace(settings, window=max(usual, source.records))
        with assemble(replace(settings, adapt_after=0), source=source) as monitor:
            stats = monitor.run()
    if stats.records == stats.warming:
        raise InputError(f"{stats.records} records are too few to warm a model up; none was saved")
    detector = monitor.model()
    detector.freeze()  # The last records still wait for a review, which freezing brings on.
    detector.freeze(False)
    detector.adapt_after = settings.adapt_after
    save_model(model, detector, settings)
    log.info("saved %s, from %s records", model, f"{stats.records:,}")


class _ReadAhead:
    """A source that has been read to its end, so that its records can be counted."""

    def __init__(self, source: Any) -> None:
        self._batches: deque[Batch] = deque(iter(source.read, None))
        self.records = sum(len(batch.ids) for batch in self._batches)
        self.columns, self.description = source.columns, source.description
        self.position, self.seek, self.close = source.position, source.seek, source.close

    def read(self) -> Batch | None:
        return self._batches.popleft() if self._batches else None
