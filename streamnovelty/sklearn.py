"""scikit-learn estimators over the same engine, for people with a training matrix."""

from streamnovelty.detectors.estimators import LocalKNFSTEstimator, LOFEstimator, NoveltyEstimator

__all__ = ["LOFEstimator", "LocalKNFSTEstimator", "NoveltyEstimator"]
