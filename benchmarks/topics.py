"""How well the defaults find the new topics of examples/embeddings.py, over 20 orders.

Run: python -m benchmarks.topics
"""

import numpy as np
from sklearn.metrics import roc_auc_score

from examples.embeddings import QUIET_START, TICKETS, TO_READ, Embedder, messages
from streamnovelty import NoveltyDetector


def main():
    embed = Embedder()
    vectors = {text: embed(text) for _, text in messages()}
    p_values, is_new = [], []
    for stream in map(messages, range(20)):
        found = NoveltyDetector().assess_learn_many([{"x": vectors[text]} for _, text in stream])
        p_values.append([assessment.p_value for assessment in found[QUIET_START:]])
        is_new.append([topic in TICKETS["new"] for topic, _ in stream[QUIET_START:]])
    p_values, is_new = np.array(p_values), np.array(is_new)
    print(f"ROC-AUC {np.mean(list(map(roc_auc_score, is_new, -p_values))):.2f}")
    first = np.take_along_axis(is_new, p_values.argsort(kind="stable")[:, :TO_READ], axis=1)
    print(f"new among the {TO_READ} most novel: {first.mean():.0%} (of all: {is_new.mean():.0%})")
    for rate in 0.001, 0.01, 0.05:
        novel = p_values <= rate
        print(
            f"alert_rate {rate}: new {novel[is_new].mean():.1%}, usual {novel[~is_new].mean():.1%}"
        )


if __name__ == "__main__":
    main()
