"""`streamnovelty demo`: the defaults on real data that River bundles."""

from collections.abc import Iterator
from itertools import islice

import click

from streamnovelty.connectors.cli.console import run_to_end, summarise
from streamnovelty.connectors.cli.settings import Settings
from streamnovelty.monitor.adapters import CallableSink, IterableSource
from streamnovelty.monitor.ports import Alert, Record, Result

START, HEALTHY = 5000, 2000
SPELLS = (1, 5, 20, 100, 300)
FAULTS = [
    range(first := START + HEALTHY * n + sum(SPELLS[:n]), first + length)
    for n, length in enumerate(SPELLS)
]
"""The ids of each spell's records."""
_LENGTHS = f"{', '.join(map(str, SPELLS[:-1]))} and {SPELLS[-1]}"
_REASON = "      {name} was {value}, expected {expected} ({share:.0%} of the novelty)"
INTRODUCTION = f"""\
Statlog (Shuttle), from the UCI repository by way of River: nine sensors of a NASA space shuttle.
The rows are real, but their order is arranged: the file scatters its anomalies among normal rows.
Here {START:,} normal rows come first. Then come faults of {_LENGTHS} anomalies,
each followed by {HEALTHY:,} normal rows. Each kind is taken from the top of the file, in order.
The model has the default settings, and never sees a label.
"""


@click.command()
@click.option("--output", metavar="DEST", help="Also write the JSON lines of run; - is stdout.")
def demo(output: str | None) -> None:
    """Catch faults in real sensor data, with no set-up."""
    from river.datasets import Shuttle

    from streamnovelty.connectors.cli.assemble import assemble

    to_stderr = output == "-"
    click.echo(INTRODUCTION, err=to_stderr)
    results: list[Result] = []
    alerts: list[Alert] = []
    settings = Settings(source=str(Shuttle().path), output=output)
    source, sink = IterableSource(list(_arranged())), CallableSink(results.append)
    with assemble(settings, source=source, sinks=[sink], observers=[alerts.append]) as monitor:
        stats = run_to_end(monitor)
    lines = [summarise(stats), ""]
    if stats.records > FAULTS[-1].stop:  # Else a signal has cut it short.
        lines += _story(results, [alert for alert in alerts if alert.ending])
    click.echo("\n".join(lines), err=to_stderr)


def _arranged() -> Iterator[Record]:
    from river.datasets import Shuttle

    normal = (row for row, is_anomaly in Shuttle() if not is_anomaly)
    anomalies = (row for row, is_anomaly in Shuttle() if is_anomaly)
    yield from islice(normal, START)
    for length in SPELLS:
        yield from islice(anomalies, length)
        yield from islice(normal, HEALTHY)


def _story(results: list[Result], incidents: list[Alert]) -> Iterator[str]:
    import numpy as np

    from streamnovelty.connectors.web.describe import describe_blame
    from streamnovelty.connectors.web.ranking import Ranking

    during = [(fault, {results[id].incident for id in fault} - {None}) for fault in FAULTS]
    later = [alert for alert in incidents if alert.first_id >= START]
    early, others = len(incidents) - len(later), 0
    yield f"False incidents while it learnt the healthy start: {early}. Then:"
    for alert in later:
        met = [fault for fault, names in during if alert.incident in names]
        others += not met
        truth = f"the fault at {_records(met[0][0], met[-1][-1])}" if met else "labelled normal"
        ending = "then back to normal" if alert.ending == "calm" else alert.ending
        yield f"  Incident at {_records(alert.first_id, alert.last_id)}, {ending}: {truth}"
        for rank, field in enumerate(alert.explanation.features[:2]):
            if rank == 0 or field.share >= 0.1:
                yield _REASON.format_map(describe_blame(field))

    faulty = np.isin(np.arange(len(results)), np.concatenate(FAULTS))
    scores = np.array([result.score for result in results], float)
    novel, scored = np.array([result.novel for result in results]), ~np.isnan(scores)
    ranking = Ranking(scores[faulty & scored])
    ranking.add_normal(scores[~faulty & scored])
    missed = [fault for fault, names in during if not names]
    for fault in missed:
        yield f"  No incident for the fault at {_records(fault[0], fault[-1])}"
    caught = len(FAULTS) - len(missed)
    yield ""
    yield f"Faults caught: {caught} of {len(FAULTS)}. False incidents after the start: {others}."
    yield (
        f"Novel: {novel[faulty].sum():,} of {faulty.sum():,} anomalies, "
        f"and {novel[~faulty].sum():,} of {(~faulty & scored).sum():,} normal rows."
    )
    yield f"An anomaly outscores a normal row {ranking.roc_auc():.1%} of the time (ROC-AUC)."
    yield ""
    yield "Next, your own data: streamnovelty run FILE.csv"


def _records(first: int, last: int) -> str:
    return f"record {first:,}" if first == last else f"records {first:,} to {last:,}"
