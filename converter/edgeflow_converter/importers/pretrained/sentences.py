"""Models of sentence-transformers. All their modules are exported, from the pooling to the norm."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.engine import Arrays
from edgeflow_converter.importers.language.config import read_json
from edgeflow_converter.importers.pretrained import loading
from edgeflow_converter.importers.pretrained.network import import_network
from edgeflow_converter.importers.pretrained.reading import Reading, Request
from edgeflow_converter.importers.pretrained.repository import CONFIG_FILE, Repository
from edgeflow_converter.importers.pretrained.text import text_inputs, text_steps
from edgeflow_converter.ir.task import RawSample, Task
from edgeflow_converter.pipelines.pooling import Embedding

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer
    from torch import Tensor

_OUTPUT = "sentence_embedding"


def _require_known_activations(repository: Repository) -> None:
    """sentence-transformers imports the class that a Dense names, or silently takes Tanh."""
    for module in repository.modules:
        if module.kind == "Dense":
            settings = read_json(repository.root / module.path / CONFIG_FILE)
            name = settings.get("activation_function", "torch.nn.Tanh")
            if not str(name).startswith("torch.nn."):
                raise ConversionError(f"the activation {name!r} of a Dense is not one of torch.nn")


def _load(repository: Repository) -> SentenceTransformer:
    loading.require_packages("sentence_transformers")
    _require_known_activations(repository)
    if not loading.has_tokenizer(repository):
        raise ConversionError("it has no tokenizer")
    if repository.architecture is not None:
        loading.model_class(repository)  # refuses a class that is the repository's own code
    with loading.loading("model"):
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(
            os.fspath(repository.root),
            device="cpu",
            model_kwargs=loading.model_options(),
            **loading.LOCAL_ONLY,
        )
    # sentence-transformers does not say whether weights were missing, and transformers does.
    loading.load_model(repository, type(model[0].model))
    return model.eval()


def _network(request: Request, model: SentenceTransformer) -> Reading:
    def embed(tokens: dict[str, Tensor]) -> dict[str, Tensor]:
        return {_OUTPUT: model(tokens)[_OUTPUT][:, : model.truncate_dim]}

    inputs = text_inputs(model[0].model, model.tokenizer)
    return import_network(model, inputs, [_OUTPUT], request.input_shapes, call=embed)


def read_network(request: Request) -> Reading:
    return _network(request, _load(request.repository))


def _default_prompt(model: SentenceTransformer) -> str:
    prompt = model.prompts.get(model.default_prompt_name) or ""
    if prompt and not all(getattr(module, "include_prompt", True) for module in model):
        raise ConversionError("pooling that leaves out the default prompt is not supported")
    return prompt


def read_model(request: Request) -> Reading:
    model = _load(request.repository)
    transformer, prompt = model[0], _default_prompt(model)
    if list(transformer.modality_config) != ["text"] or transformer.processing_kwargs:
        raise ConversionError(
            "a Transformer with processing_kwargs, a chat template or other input than text is not "
            'supported. The task "none" converts the network without its tokenizer'
        )
    network = _network(request, model)
    # Loading has put max_seq_length and do_lower_case into the tokenizer.
    before = text_steps(transformer.model, model.tokenizer, network, prompt)
    model.max_seq_length = before.max_length
    if others := [repr(text) for text in model.prompts.values() if text and text != prompt]:
        network = network.with_note(
            f"it has the prompts {', '.join(others)}: put one in front of each text, or store it "
            "with the preprocess option prefix"
        )

    def answer(text: RawSample) -> Arrays:
        with loading.quietly():
            return {"values": model.encode(text, show_progress_bar=False)}

    return network.with_task(Task(before, Embedding(pooling=())), answer)
