"""From settings to a monitor that is ready to run."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TextIO

from streamnovelty.connectors.cli.clashes import check_clashes
from streamnovelty.connectors.cli.models import digest, make_detector
from streamnovelty.connectors.cli.settings import Settings
from streamnovelty.connectors.formats.options import FormatOptions
from streamnovelty.connectors.formats.sink import FileSink
from streamnovelty.connectors.formats.source import open_file
from streamnovelty.connectors.kafka.address import MESSAGE_KEY, is_kafka
from streamnovelty.monitor.folder import has_checkpoint
from streamnovelty.monitor.loop import CHECKPOINT_EVERY, MEMORY, Monitor
from streamnovelty.monitor.ports import Alert, Hook, PartitionedSource, Sink, Source

log = logging.getLogger(__name__)


@contextmanager
def assemble(
    settings: Settings,
    *,
    source: Source | None = None,
    sinks: Iterable[Sink] = (),
    observers: Iterable[Callable[[Alert], object]] = (),
    terminal: TextIO | None = None,
) -> Iterator[Monitor]:
    """Yield the monitor, while `--listen` serves it. No output is touched until it runs.

    `source` stands in for that of the settings, and `sinks` and `observers` come after its output.
    Incidents and live counts are shown on `terminal`.
    """
    reads = {"the input": settings.source, "--model": settings.model, "--config": settings.config}
    output = "standard output" if settings.output == "-" else "--output"
    check_clashes(reads, {output: settings.output, "--rejects": settings.rejects}, settings.state)
    detector, settings = make_detector(settings)
    every = settings.checkpoint_every
    if settings.listen is not None:
        from streamnovelty.connectors.web.activity import Activity

        activity = Activity(settings.roles, settings.time_format)
        sinks, observers = [*sinks, activity], [*observers, activity.on_alert]
    if terminal is not None:
        from streamnovelty.connectors.cli.terminal import TerminalView

        view = TerminalView(terminal, settings.time_format)
        observers = [*observers, view.on_alert]
    with ExitStack() as stack:
        monitor = Monitor(
            hooks=_open_hooks(settings.alert),
            source=source or stack.enter_context(closing(open_source(settings))),
            detector=detector,
            key=settings.key,
            time=settings.time,
            label=settings.label,
            ignore=settings.ignore,
            text=settings.text,
            time_format=settings.time_format,
            sinks=[_open_sink(settings.output, settings), *sinks] if settings.output else sinks,
            rejects=_open_sink(settings.rejects, settings) if settings.rejects else None,
            observers=observers,
            state=settings.state,
            pinned={"model": settings.model and digest(settings.model)},
            memory=MEMORY if settings.memory is None else settings.memory,
            checkpoint_every=CHECKPOINT_EVERY if every is None else every.total_seconds(),
        )
        if settings.listen is not None:
            from streamnovelty.connectors.web.live import live_routes
            from streamnovelty.connectors.web.page import describe_run
            from streamnovelty.connectors.web.server import WebServer

            heading = describe_run(settings.source, settings.roles, detector)
            routes = live_routes(activity, monitor.stats, heading, settings.time_format)
            server = stack.enter_context(WebServer(settings.listen, monitor.stats, routes))
            log.info("serving %s", server.url)
        if terminal is not None:
            stack.enter_context(view.showing(monitor))
        yield monitor


def open_source(settings: Settings) -> Source | PartitionedSource:
    if is_kafka(settings.source):
        from streamnovelty.connectors.kafka.source import KafkaSource

        key_field = settings.key if (settings.key or "").casefold() == MESSAGE_KEY else None
        return KafkaSource(settings.source, settings.kafka, key_field)
    options = FormatOptions(
        encoding=settings.encoding,
        delimiter=settings.delimiter,
        decimal=settings.decimal,
        header_line=settings.header_line,
        text_fields=settings.roles.verbatim(),
    )
    return open_file(settings.source, options, keyed=settings.key is not None)


def _open_sink(place: str, settings: Settings) -> Any:
    if is_kafka(place):
        from streamnovelty.connectors.kafka.sink import KafkaSink

        return KafkaSink(place, settings.kafka)
    # Only a file is read again after a crash. Cutting back any other source's results loses them.
    piped = settings.source == "-" or not Path(settings.source).is_file()
    resumed = settings.state is not None and has_checkpoint(settings.state)
    return FileSink(place, append=is_kafka(settings.source) or (piped and resumed))


def _open_hooks(urls: tuple[str, ...]) -> Mapping[str, Hook]:
    if not urls:
        return {}
    from streamnovelty.connectors.hooks.urls import open_hooks

    return open_hooks(urls)
