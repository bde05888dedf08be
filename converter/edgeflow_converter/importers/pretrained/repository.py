"""What a model's folder holds, going by its JSON files alone."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.language.config import read_json
from edgeflow_converter.importers.language.families import FAMILIES
from edgeflow_runtime.paths import stays_inside

CONFIG_FILE = "config.json"
MODULES_FILE = "modules.json"
SENTENCE_CONFIG_FILE = "config_sentence_transformers.json"
PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
TOKENIZER_FILE = "tokenizer.json"
# From these, transformers builds what a missing tokenizer.json would hold.
VOCABULARY_FILES = (
    "merges.txt", "sentencepiece.bpe.model", "spiece.model", "spm.model", "tokenizer.model",
    "vocab.json", "vocab.txt",
)  # fmt: skip
# In the order in which transformers prefers them.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)

# How transformers ends the names of its classes that continue a text, and of a decoder's others.
_GENERATING_HEADS = ("ForCausalLM", "LMHeadModel")
_OTHER_DECODER_HEADS = ("Classification", "ForQuestionAnswering")
_SENTENCE_MODULES = (
    "Transformer", "Pooling", "WeightedLayerPooling", "Dense", "Dropout", "LayerNorm", "Normalize",
)  # fmt: skip


@dataclass(frozen=True)
class SentenceModule:
    """An entry of modules.json: the name of its class, and its folder within the model's."""

    kind: str
    path: PurePosixPath


def architecture_of(config: Mapping[str, object]) -> str | None:
    """The name of the model's class in transformers, which also wraps timm's models."""
    if "pretrained_cfg" in config and "architectures" not in config:
        has_head = config.get("num_classes") != 0
        return "TimmWrapperForImageClassification" if has_head else "TimmWrapperModel"
    names = config.get("architectures")
    return str(names[0]) if isinstance(names, list) and names else None


def is_language_config(config: Mapping[str, object]) -> bool:
    """Whether it is for the importer of language models, which also refuses unknown decoders."""
    architecture = architecture_of(config)
    if architecture is None:
        return True
    if str(config.get("model_type")) in FAMILIES:
        return not architecture.endswith(_OTHER_DECODER_HEADS)
    return architecture.endswith(_GENERATING_HEADS)


def holds_language_model(folder: Path) -> bool:
    if (folder / MODULES_FILE).is_file():
        return False
    try:
        return is_language_config(read_json(folder / CONFIG_FILE))
    except ConversionError:  # the importer of language models names the fault
        return True


def sentence_modules(folder: Path) -> list[SentenceModule]:
    """sentence-transformers imports the classes that modules.json names, so only its own pass."""
    if not (folder / MODULES_FILE).is_file():
        return []
    try:
        entries = json.loads((folder / MODULES_FILE).read_bytes())
        listed = [(str(entry["type"]), PurePosixPath(entry["path"])) for entry in entries]
    except (OSError, ValueError, RecursionError, TypeError, KeyError):
        raise ConversionError(
            f'{MODULES_FILE} is not a JSON list of modules, each with a "type" and a "path"'
        ) from None
    modules = []
    for name, path in listed:
        kind = name.rpartition(".")[2]
        if not name.startswith("sentence_transformers.") or kind not in _SENTENCE_MODULES:
            raise ConversionError(
                f"{MODULES_FILE} names the module {name!r}; those that are supported are "
                f"sentence-transformers' own {', '.join(_SENTENCE_MODULES)}"
            )
        if not stays_inside(str(path)) or "\\" in str(path):
            raise ConversionError(f"{MODULES_FILE} names {str(path)!r}, outside the model's folder")
        modules.append(SentenceModule(kind, path))
    if not modules or modules[0].kind != "Transformer":
        raise ConversionError(f"the first module in {MODULES_FILE} must be a Transformer")
    return modules


@dataclass(frozen=True)
class Repository:
    """`root` has modules.json, if there is one. `folder` has the network's config and weights."""

    root: Path
    folder: Path
    config: Mapping[str, object]
    modules: tuple[SentenceModule, ...]

    @classmethod
    def read(cls, root: Path) -> Repository:
        modules = sentence_modules(root)
        folder = root / modules[0].path if modules else root
        config = read_json(folder / CONFIG_FILE)
        if config.get("quantization_config"):
            raise ConversionError("its weights are quantized. Convert the model they came from")
        return cls(root, folder, config, tuple(modules))

    @property
    def architecture(self) -> str | None:
        return architecture_of(self.config)

    @property
    def is_timm(self) -> bool:
        return "pretrained_cfg" in self.config

    @property
    def sentence_model_type(self) -> str | None:
        """The class of sentence-transformers that saved the model, if one did."""
        if not self.modules:
            return None
        path = self.root / SENTENCE_CONFIG_FILE
        settings = read_json(path) if path.is_file() else {}
        return str(settings.get("model_type", "SentenceTransformer"))

    def has(self, *names: str) -> bool:
        """Whether any of these files lies beside the config."""
        return any((self.folder / name).is_file() for name in names)
