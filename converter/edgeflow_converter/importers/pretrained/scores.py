"""What turns a classifier's logits into scores, by the rule of transformers' pipelines."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from edgeflow_converter.importers.engine import Arrays
from edgeflow_converter.pipelines.classification import Classification

if TYPE_CHECKING:
    from transformers import Pipeline, PreTrainedModel


def classification_steps(model: PreTrainedModel) -> Classification:
    problem = model.config.problem_type
    if problem == "regression":
        return Classification("none", "logits")
    if problem == "multi_label_classification" or model.config.num_labels == 1:
        return Classification("sigmoid", "logits")
    return Classification("softmax", "logits")


def pipeline_scores(pipeline: Pipeline, sample: object, **options: object) -> Arrays:
    """The scores that one of transformers' pipelines gives, in the order of the classes."""
    config = pipeline.model.config
    # It ranks its answers and names them by their labels, which may recur.
    labels, config.id2label = config.id2label, {i: str(i) for i in range(config.num_labels)}
    try:
        ranked = pipeline(sample, top_k=config.num_labels, **options)
    finally:
        config.id2label = labels
    ranked.sort(key=lambda entry: int(entry["label"]))
    return {"scores": np.array([entry["score"] for entry in ranked], np.float32)}
