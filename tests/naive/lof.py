"""LOF straight from its definition, refitted on every call."""

import numpy as np

TIE = 1e-9


def distances(a, b, metric="euclidean"):
    if metric == "cosine":
        a, b = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (a, b))
        apart = ((a[:, None] - b[None]) ** 2).sum(axis=2) / 2
        return np.where(apart < 1e-28, 0, apart)
    gaps = np.abs(a[:, None] - b[None])
    return gaps.sum(axis=2) if metric == "manhattan" else np.sqrt((gaps**2).sum(axis=2))


class NaiveLOF:
    def __init__(self, window, k, metric="euclidean", limit=np.inf):
        self.warming = len(window) < min(k + 1, limit)
        self.window, self.metric = np.array(window, float), metric
        self.k = min(k, len(window) - 1)
        if self.k < 1:
            return
        self.apart = distances(self.window, self.window, metric)
        np.fill_diagonal(self.apart, np.inf)
        self.members = self._neighborhoods(self.apart)
        self.kdist = np.sort(self.apart, axis=1)[:, self.k - 1]
        nearest_different = np.where(self.apart > 0, self.apart, np.inf).min(axis=1)
        self.kdist = np.where(self.kdist > 0, self.kdist, nearest_different)
        self.constant = np.isinf(self.kdist).all()
        if not self.constant:
            self.lrd = self._lrd(self.apart, self.members)

    def _neighborhoods(self, apart):
        return apart <= np.sort(apart, axis=1)[:, [self.k - 1]] * (1 + TIE)

    def _lrd(self, apart, members):
        return 1 / np.mean(np.maximum(self.kdist, apart), axis=1, where=members)

    def window_scores(self):
        if self.k < 1 or self.constant:
            return np.ones(len(self.window))
        return self.members @ self.lrd / self.members.sum(axis=1) / self.lrd

    def score(self, x):
        if self.warming:
            return 0.0
        if self.k < 1:
            return 1.0
        apart = distances(np.array([x], float), self.window, self.metric)
        if self.constant:
            return 1e6 if apart.any() else 1.0
        members = self._neighborhoods(apart)
        return self.lrd[members[0]].mean() / self._lrd(apart, members)[0]
