"""Residual scores from covariance matrices, where the product keeps their inverses."""

import numpy as np


def shortened(residuals, claims):
    """Less as much of each claim as lies between 0 and its residual."""
    return residuals - np.median([0 * residuals, claims, residuals], axis=0)


def mahalanobis(z, correlation):
    """Of the entries that are present, in their marginal distribution."""
    at = ~np.isnan(z)
    return np.sqrt(z[at] @ np.linalg.solve(correlation[np.ix_(at, at)], z[at]))


def adjusted(z, correlation):
    """Each entry's standardised residual from its regression on the others.

    Gaps take their expectation.
    """
    found, at = np.full(len(z), np.nan), ~np.isnan(z)
    z = correlation[:, at] @ np.linalg.solve(correlation[np.ix_(at, at)], z[at])
    for j in np.flatnonzero(at):
        others = np.arange(len(z)) != j
        slopes = np.linalg.solve(correlation[np.ix_(others, others)], correlation[others, j])
        variance = 1 - slopes @ correlation[others, j]
        found[j] = (z[j] - slopes @ z[others]) / np.sqrt(variance)
    return found


def volatility(z, previous, memories, deviations, smoothed, clip):
    steps = np.clip((z - memories * previous) / deviations, -clip, clip)
    newest = 1 / (1 + 3 * memories.mean())
    return (1 - newest) * smoothed + newest * np.sum(np.nan_to_num(steps, nan=1) ** 2)
