"""Local KNFST the authors' way, with two eigendecompositions for each query."""

import numpy as np


def kernel_matrix(name, a, b, gamma):
    if name == "rbf":
        return np.exp(-gamma * ((a[:, None] - b[None]) ** 2).sum(axis=2))
    if name == "poly":
        return (gamma * a @ b.T + 1) ** 3
    hik = np.minimum(a[:, None], b[None]).sum(axis=2)
    return hik if name == "hik" else np.exp(2 * hik - a.sum(axis=1)[:, None] - b.sum(axis=1))


def null_space(gram, labels):
    """The directions along which no class has any scatter, as weights on the samples."""
    size = len(gram)
    centring = np.eye(size) - 1 / size
    values, vectors = np.linalg.eigh(centring @ gram @ centring)
    kept = values > 1e-12
    basis = centring @ vectors[:, kept] / np.sqrt(values[kept])
    same = labels[:, None] == labels
    scatter = basis.T @ gram @ (np.eye(size) - same / same.sum(axis=1))
    return basis @ np.linalg.eigh(scatter @ scatter.T)[1][:, : len(set(labels)) - 1]


def knfst(gram, similarity, labels):
    if len(set(labels)) == 1:  # One class is told from the origin of the feature space.
        gram, similarity = np.pad(gram, (0, 1)), np.append(similarity, 0)
        labels, classes = np.append(np.zeros(len(labels)), 1), [0]
    else:
        classes = set(labels)
    projection = null_space(gram, labels)
    targets = [(gram[labels == label] @ projection).mean(axis=0) for label in classes]
    return min(np.linalg.norm(similarity @ projection - target) for target in targets)


def neighbors(window, x, k, kernel, gamma):
    similarity = kernel_matrix(kernel, np.array([x]), window, gamma)[0]
    chosen = np.argsort(-similarity.astype(np.float32), kind="stable")[:k]
    return chosen, kernel_matrix(kernel, window[chosen], window[chosen], gamma), similarity[chosen]


def local_knfst(window, labels, x, k, kernel, gamma):
    if len(window) < min(k, 20):
        return 0.0
    chosen, gram, similarity = neighbors(window, x, k, kernel, gamma)
    return knfst(gram, similarity, np.asarray(labels)[chosen])


def local_variance(window, x, k, gamma, noise):
    if len(window) < min(k, 20):
        return 0.0
    _, gram, similarity = neighbors(window, x, k, "rbf", gamma)
    return 1 - similarity @ np.linalg.solve(gram + noise * np.eye(len(gram)), similarity)
