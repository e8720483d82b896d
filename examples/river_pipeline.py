"""LOF in a River pipeline, on the Shuttle data that River bundles.

Run: python examples/river_pipeline.py
"""

from river import anomaly, datasets, metrics, preprocessing

from streamnovelty import LOF

# The filter keeps what it flags out of the window, so that faults do not hide the next ones.
guarded = anomaly.ThresholdFilter(LOF(n_neighbors=20, window=1000), threshold=2.0)
model = preprocessing.StandardScaler() | guarded
recall, precision = metrics.Recall(), metrics.Precision()

for number, (x, is_fault) in enumerate(datasets.Shuttle().take(5000)):
    flagged = guarded.classify(model.score_one(x))
    model.learn_one(x)
    if number >= 1000:
        recall.update(bool(is_fault), flagged)
        precision.update(bool(is_fault), flagged)

print(recall)
print(precision)
