"""The detectors that ours is compared with. Unless frozen, each scores a row, then learns it."""

from importlib.util import find_spec

import numpy as np
from scipy.spatial.distance import cdist

from streamnovelty import LOF

WINDOW = 1000


def standardised(X):
    """The peers get the whole set's mean and deviation, which flatters them a little."""
    return (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)


def _in_units_of(reference, X):
    spread = reference.std(axis=0)
    return (X - reference.mean(axis=0)) / np.where(spread > 0, spread, 1)


def frozen_knn(reference, X, k=5):
    """The mean distance to the k nearest rows of `reference`, standardised by it."""
    stored, queries = _in_units_of(reference, reference), _in_units_of(reference, X)
    blocks = (cdist(queries[at : at + 500], stored) for at in range(0, len(X), 500))
    return np.concatenate([np.partition(d, k - 1, axis=1)[:, :k].mean(axis=1) for d in blocks])


def frozen_hotelling(reference, X):
    """Hotelling's T². A slight ridge copes with constant and collinear fields."""
    stored, queries = _in_units_of(reference, reference), _in_units_of(reference, X)
    covariance = stored.T @ stored / len(stored) + 1e-6 * np.eye(X.shape[1])
    return (queries * np.linalg.solve(covariance, queries.T).T).sum(axis=1)


def sliding_knn(X, k=20):
    scores = np.zeros(len(X))
    for start in range(0, len(X), 250):
        rows = np.arange(start, min(start + 250, len(X)))
        past = np.arange(max(0, start - WINDOW), rows[-1] + 1)
        age = rows[:, None] - past
        apart = np.where((age > 0) & (age <= WINDOW), cdist(X[rows], X[past]), np.inf)
        scores[rows] = np.partition(apart, k - 1, axis=1)[:, k - 1]
    return np.nan_to_num(scores, posinf=0)


def isolation_forest(X):
    from sklearn.ensemble import IsolationForest

    scores = np.zeros(len(X))
    for start in range(500, len(X), 500):
        forest = IsolationForest(random_state=0).fit(X[max(0, start - WINDOW) : start])
        scores[start : start + 500] = -forest.score_samples(X[start : start + 500])
    return scores


def half_space_trees(X):
    from river import anomaly, preprocessing

    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for row in X.tolist():
        sample = dict(enumerate(row))
        scores.append(model.score_one(sample) if scores else 0.0)
        model.learn_one(sample)
    return np.array(scores)


def sdo_stream(X):
    from dSalmon.outlier import SDOstream

    return np.nan_to_num(SDOstream(k=200, T=WINDOW, seed=0).fit_predict(standardised(X)), posinf=0)


def stream_peers():
    peers = {
        "k-NN distance": lambda X: sliding_knn(standardised(X)),
        "Isolation forest": isolation_forest,
        "HalfSpaceTrees": half_space_trees,
        "Plain LOF": lambda X: LOF().score_learn_many(standardised(X)),
    }
    return peers | ({"SDOstream": sdo_stream} if find_spec("dSalmon") else {})
