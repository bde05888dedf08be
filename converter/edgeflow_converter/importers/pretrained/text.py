"""Models of transformers that read a text: classifiers and encoders."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.engine import Arrays
from edgeflow_converter.importers.pretrained import loading
from edgeflow_converter.importers.pretrained.network import Input, import_network
from edgeflow_converter.importers.pretrained.reading import Reading, Request
from edgeflow_converter.importers.pretrained.repository import Repository
from edgeflow_converter.importers.pretrained.scores import classification_steps, pipeline_scores
from edgeflow_converter.ir import DEFAULT_SIGNATURE
from edgeflow_converter.ir.task import RawSample, Task
from edgeflow_converter.pipelines.pooling import Embedding
from edgeflow_converter.pipelines.text import TextSteps

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

_NO_TOKENIZER = "the folder has no tokenizer"
_INPUT_NAMES = ("input_ids", "attention_mask", "token_type_ids")
_EXAMPLE_LENGTH = 7
# For a model with relative positions whose tokenizer names no limit. It is T5's and BERT's.
_USUAL_MAX_LENGTH = 512
# A tokenizer that has no limit gives one of about 1e30.
_NO_LIMIT = 2**31


def text_inputs(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase | None
) -> dict[str, Input]:
    """Those that the tokenizer gives and the model takes."""
    taken = inspect.signature(model.forward).parameters
    given = _INPUT_NAMES if tokenizer is None else tokenizer.model_input_names
    return {
        name: Input(np.int64, (_EXAMPLE_LENGTH,), {1: "length"}, int(name == "attention_mask"))
        for name in _INPUT_NAMES
        if name in given and name in taken
    }


def _position_count(model: PreTrainedModel) -> int | None:
    """How many tokens the model has positions for. RoBERTa counts them from after its pad id."""
    count = getattr(model.config, "max_position_embeddings", None)
    if not isinstance(count, int) or count < 1:
        return None
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    pad_id = getattr(table, "padding_idx", None)
    return count if pad_id is None else count - pad_id - 1


def text_steps(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, network: Reading, prefix: str = ""
) -> TextSteps:
    """A text is cut to what both the tokenizer and the network allow."""
    if not hasattr(tokenizer, "backend_tokenizer") or tokenizer.split_special_tokens:
        raise ConversionError(
            f"its {type(tokenizer).__name__} does what no tokenizer.json can describe. "
            'The task "none" converts the network without it'
        )
    length = network.program.signatures[DEFAULT_SIGNATURE].inputs[0].shape[1]
    fixed_length = length if isinstance(length, int) else None
    limits = (tokenizer.model_max_length, _position_count(model), fixed_length)
    return TextSteps(
        tokenizer.backend_tokenizer.to_str(),
        max_length=min((int(x) for x in limits if x and x < _NO_LIMIT), default=_USUAL_MAX_LENGTH),
        truncation_side=tokenizer.truncation_side,
        prefix=prefix,
        padded_with=tokenizer.pad_token_id if fixed_length else None,
    )


def text_network(
    request: Request,
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase | None,
    outputs: Sequence[str] | None,
) -> Reading:
    return import_network(model, text_inputs(model, tokenizer), outputs, request.input_shapes)


def _is_cross_encoder(repository: Repository) -> bool:
    marks = ("sentence_transformers", "sbert_ce_default_activation_function")
    return bool(repository.modules) or any(mark in repository.config for mark in marks)


def read_classifier(request: Request) -> Reading:
    tokenizer = loading.load_tokenizer(request.repository)
    model = loading.load_model(request.repository)
    labels = loading.labels_of(model)
    network = text_network(request, model, tokenizer, ["logits"]).with_labels(labels)
    if tokenizer is None:
        return network.without_steps(_NO_TOKENIZER)
    if _is_cross_encoder(request.repository):
        network = network.with_note(
            "it was trained on pairs of texts, and a pipeline takes one text: to score a pair, "
            "give its tokens to the network's own signature"
        )
    before = text_steps(model, tokenizer, network)

    def answer(text: RawSample) -> Arrays:
        from transformers import TextClassificationPipeline

        with loading.quietly():
            pipeline = TextClassificationPipeline(model=model, tokenizer=tokenizer, device="cpu")
            return pipeline_scores(pipeline, text, truncation=True, max_length=before.max_length)

    return network.with_task(Task(before, classification_steps(model), labels), answer)


def read_encoder(request: Request) -> Reading:
    """The embedding is the mean of the tokens, which is also sentence-transformers' default."""
    tokenizer = loading.load_tokenizer(request.repository)
    model = loading.load_base_model(request.repository)
    network = text_network(request, model, tokenizer, ["last_hidden_state"])
    if tokenizer is None:
        return network.without_steps(_NO_TOKENIZER)
    before = text_steps(model, tokenizer, network)

    def answer(text: RawSample) -> Arrays:
        import torch

        tokens = tokenizer(text, truncation=True, max_length=before.max_length, return_tensors="pt")
        with torch.no_grad(), loading.quietly():
            return {"values": model(**tokens).last_hidden_state[0].mean(0).numpy()}

    network = network.with_note(
        "it names no pooling, so its own steps take the mean of the tokens; "
        "the postprocess option pooling chooses another"
    )
    return network.with_task(Task(before, Embedding(pooling=("mean",))), answer)
