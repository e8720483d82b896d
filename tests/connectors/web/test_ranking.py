import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from streamnovelty.connectors.web.ranking import Ranking


@pytest.mark.parametrize("levels", [1, 2, 7, 10**9])
@pytest.mark.parametrize("seed", range(5))
def test_both_measures_equal_scikit_learns_however_many_scores_tie(seed, levels):
    random = np.random.default_rng(seed)
    truth = np.append(random.random(500) < random.random(), [True, False])
    scores = np.floor((random.random(502) + 0.3 * truth) / 1.3 * levels)
    ranking = Ranking(scores[truth])
    for part in np.array_split(scores[~truth], 4):
        ranking.add_normal(part)
    assert ranking.roc_auc() == pytest.approx(roc_auc_score(truth, scores))
    assert ranking.average_precision() == pytest.approx(average_precision_score(truth, scores))


@pytest.mark.parametrize(("anomalies", "normal"), [([], [1.0]), ([1.0], [])])
def test_one_class_alone_cannot_be_ranked(anomalies, normal):
    ranking = Ranking(np.array(anomalies))
    ranking.add_normal(np.array(normal))
    assert not ranking.has_both
