"""A model with any head, as a network that takes and gives raw tensors."""

from __future__ import annotations

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.pretrained import loading
from edgeflow_converter.importers.pretrained.network import Input, import_network
from edgeflow_converter.importers.pretrained.reading import Reading, Request
from edgeflow_converter.importers.pretrained.text import text_network
from edgeflow_converter.importers.pretrained.vision import image_network

# A second of sound at the usual rate.
_EXAMPLE_SAMPLES = 16000
# Tables of `has_head`, for the models whose outputs have an axis of named classes.
_LABELLED_HEADS = tuple(
    f"MODEL_FOR_{head}_MAPPING_NAMES"
    for head in (
        "AUDIO_CLASSIFICATION", "IMAGE_CLASSIFICATION", "OBJECT_DETECTION",
        "SEMANTIC_SEGMENTATION", "SEQUENCE_CLASSIFICATION", "TOKEN_CLASSIFICATION",
    )
)  # fmt: skip


def read_network(request: Request) -> Reading:
    repository = request.repository
    model_class = loading.model_class(repository)
    main_input = model_class.main_input_name
    if main_input not in ("input_ids", "pixel_values", "input_values"):
        raise ConversionError(
            f"a {model_class.__name__} takes {main_input}, for which edgeflow has no example. "
            "Load the model yourself and give it to edgeflow.convert with example="
        )
    model = loading.load_model(repository)
    if main_input == "pixel_values":
        network = image_network(request, model, loading.load_image_processor(repository), None)
    elif main_input == "input_ids":
        network = text_network(request, model, loading.load_tokenizer(repository), None)
    else:
        inputs = {main_input: Input(np.float32, (_EXAMPLE_SAMPLES,), {1: "length"})}
        network = import_network(model, inputs, None, request.input_shapes)
    if any(loading.has_head(repository, head) for head in _LABELLED_HEADS):
        return network.with_labels(loading.labels_of(model))
    return network
