"""The residual scores against their naive twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamnovelty.novelty.parameters import PLAIN
from streamnovelty.scores import residual
from streamnovelty.scores.residual import ADJUSTED, WORK_ROWS
from streamnovelty.scores.signals import MOST_CORRELATED, Residuals
from tests.compiled import exposed
from tests.naive import residuals as naive

residual_norm, standardise, volatility, accumulate = map(
    exposed,
    (residual.residual_norm, residual.standardise, residual.volatility, residual.accumulate),
)
GAPS = pytest.mark.parametrize("gaps", [[], [1], [0, 3]], ids=str)
SEEDS = pytest.mark.parametrize("seed", range(3))


def measured(residuals, row, prediction, vagueness=0.0):
    work = np.empty((WORK_ROWS, len(row)))
    norm, explained = residual_norm(residuals, row, prediction, vagueness, work)
    standardise(residuals, work, 1e9)
    return norm, explained, work


def invert_exactly(residuals):
    for covariance in (residuals.local, residuals.overall):
        covariance.invert(1e-12)


def case(seed, gaps, size=5, noise=1.0):
    """Residuals in some state, their correlation, a row and its prediction in the scale."""
    rng, each = np.random.default_rng(seed), np.arange(size)
    residuals = Residuals.start(each, each + 1, rng.normal(size=size), rng.uniform(0.5, 2, size))
    signals, correlation = residuals.signals, np.eye(size)
    for name in ("deviation", "residual_deviation", "step_deviation", "memory"):
        signals[name] = rng.uniform(0.1, 0.9, size) / (
            1 + 5 * seed * (name == "residual_deviation")
        )
    for name in ("level", "last"):
        signals[name] = rng.normal(size=size)
    if size <= MOST_CORRELATED:
        shared = np.outer(each < size - 1, rng.normal(size=500))
        correlation = np.corrcoef(shared + noise * rng.normal(size=(size, 500)))
        residuals.local.correlation[:] = residuals.overall.correlation[:] = correlation
    residuals.totals["count"], residuals.totals["volatility"] = 1e12, 3
    invert_exactly(residuals)
    row = rng.normal(0, 2, size)
    row[gaps] = np.nan
    return residuals, correlation, row, rng.normal(size=size + 1)


def check_norm(residuals, correlation, row, prediction):
    signals = residuals.signals
    gains, deviations = signals["gain"], signals["residual_deviation"]
    whole = row - signals["centre"] - prediction[1:] / gains
    rest = naive.shortened(whole, signals["drift"])
    damping = min(np.sqrt(np.mean((deviations * gains) ** 2)), 1)
    norm, explained, _ = measured(residuals, row, prediction)
    expected = damping * naive.mahalanobis(rest / deviations, correlation)
    assert norm == pytest.approx(expected, rel=1e-6)
    vague = measured(residuals, row, prediction, 9 * np.sum((deviations * gains) ** 2))[0]
    assert vague == pytest.approx(norm / 3)
    assert explained == pytest.approx(np.nansum((whole**2 - rest**2) * gains**2))


@SEEDS
@GAPS
@pytest.mark.parametrize("size", [5, MOST_CORRELATED + 1])
def test_the_norm_equals_the_twins(seed, gaps, size):
    residuals, *rest = case(seed, gaps, size)
    residuals.signals["drift"][::2] = 0.4
    check_norm(residuals, *rest)


def test_two_closely_related_fields_may_be_missing_together():
    residuals, correlation, row, prediction = case(0, [0, 1], 3)
    correlation = np.array([[1, 0.998, 0.9], [0.998, 1, 0.9], [0.9, 0.9, 1]])
    residuals.local.correlation[:] = correlation
    invert_exactly(residuals)
    check_norm(residuals, correlation, row, prediction)


@SEEDS
@GAPS
def test_adjusted_values_and_volatility_equal_the_twins(seed, gaps):
    residuals, correlation, row, prediction = case(seed, gaps, noise=0.7)
    signals, work = residuals.signals, measured(residuals, row, prediction)[2]
    z, previous = (
        (each - signals["level"]) / signals["deviation"] for each in (row, signals["last"])
    )
    assert_allclose(work[ADJUSTED], naive.adjusted(z, correlation), atol=1e-6)
    assert np.isfinite(work[ADJUSTED, 2])
    memories, deviations = signals["memory"], signals["step_deviation"]
    expected = naive.volatility(z, previous, memories, deviations, 3, PLAIN.step_clip)
    serial = np.clip(2 * memories.max() - 0.6, 0, 1)
    assert volatility(residuals, work, PLAIN.step_clip) == pytest.approx((expected, serial))


def test_the_covariance_learnt_is_the_samples():
    rng, each = np.random.default_rng(0), np.arange(3)
    rows = rng.normal(size=(400, 3)) @ rng.normal(size=(3, 3))
    residuals = Residuals.start(each, each + 1, np.zeros(3), np.ones(3))
    for row in rows:
        work = measured(residuals, row, np.zeros(4))[2]
        volatility(residuals, work, PLAIN.step_clip)
        accumulate(residuals, work, 1e9)
    residuals.learn(PLAIN.memory)
    deviations = residuals.signals["residual_deviation"]
    covariance = residuals.local.correlation * np.outer(deviations, deviations)
    assert_allclose(covariance, rows.T @ rows / len(rows))
    assert_allclose(residuals.signals["level"], rows.mean(axis=0))
