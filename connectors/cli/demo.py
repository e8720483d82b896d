"""`streamnovelty demo`: the defaults on real data that River bundles."""

import heapq
import sys

import click

from streamnovelty.connectors.cli.console import run_to_end, summarise
from streamnovelty.connectors.cli.settings import Settings
from streamnovelty.monitor.adapters import PassiveSink
from streamnovelty.monitor.ports import Record, Result

TRUTH = "anomaly"
SHOWN = 5
_REASON = "      {name} was {value}, expected {expected} ({share:.0%} of the novelty)"
INTRODUCTION = """\
Statlog (Shuttle), from the UCI repository by way of River: nine sensors of a NASA space shuttle.
Each record is scored, then learnt. The model never sees which ones the data set calls anomalies.
"""


@click.command()
@click.option("--output", metavar="DEST", help="Also write the JSON lines of run; - is stdout.")
def demo(output: str | None) -> None:
    """Find the anomalies in real sensor data, with no set-up."""
    from river.datasets import Shuttle

    from streamnovelty.connectors.cli.assemble import assemble

    to_stderr = output == "-"
    click.echo(INTRODUCTION, err=to_stderr)
    findings = Findings()
    settings = Settings(source=str(Shuttle().path), ignore=(TRUTH,), output=output)
    terminal = sys.stdout if output is None and sys.stdout.isatty() else None
    with assemble(settings, sinks=[findings], terminal=terminal) as monitor:
        stats = run_to_end(monitor)
    click.echo("\n".join(["", summarise(stats), "", *findings.describe()]), err=to_stderr)


class Findings(PassiveSink):
    """A sink that compares the results with the data set's labels."""

    def __init__(self) -> None:
        self._scores: list[float] = []
        self._truths: list[bool] = []
        self._novel: list[tuple[Result, bool]] = []

    def write(self, results: list[Result], records: list[Record]) -> None:
        for result, record in zip(results, records, strict=True):
            if result.score is not None:
                truth = str(record[TRUTH]) == "1"
                self._scores.append(result.score)
                self._truths.append(truth)
                if result.novel:
                    self._novel.append((result, truth))

    def describe(self) -> list[str]:
        from streamnovelty.connectors.web.describe import describe_blame

        anomalies, found = sum(self._truths), sum(truth for _, truth in self._novel)
        if not 0 < anomalies < len(self._truths):
            return []
        lines = ["The most novel records:"]
        for result, truth in heapq.nlargest(SHOWN, self._novel, lambda pair: pair[0].score or 0):
            verdict = "an anomaly" if truth else "labelled normal"
            lines.append(f"  record {result.id:<6} score {result.score:<6.3g} {verdict}")
            lines += [
                _REASON.format_map(describe_blame(blame))
                for blame in (result.explanation.features[:2] if result.explanation else ())
            ]
        return [
            *lines,
            "",
            f"Of {len(self._novel):,} novel records, {found:,} are among the {anomalies:,} "
            "labelled anomalies.",
            f"An anomaly outscores a normal record {self._auc():.1%} of the time (ROC-AUC).",
            "",
            "Next, your own data: streamnovelty run FILE.csv",
        ]

    def _auc(self) -> float:
        import numpy as np

        from streamnovelty.connectors.web.ranking import Ranking

        scores, truths = np.array(self._scores), np.array(self._truths)
        ranking = Ranking(scores[truths])
        ranking.add_normal(scores[~truths])
        return ranking.roc_auc()
