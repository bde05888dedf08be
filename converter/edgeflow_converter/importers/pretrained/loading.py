"""Models, processors and tokenizers from a folder, without running any code that it holds."""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.engine import first_line
from edgeflow_converter.importers.pretrained import repository as files
from edgeflow_converter.importers.pretrained.repository import Repository
from edgeflow_runtime.extras import missing_extra

if TYPE_CHECKING:
    from transformers import BaseImageProcessor, PreTrainedModel, PreTrainedTokenizerBase

# For every call of `from_pretrained`.
LOCAL_ONLY = {"local_files_only": True, "trust_remote_code": False}
# A table of `has_head`.
TEXT_ENCODERS = "MODEL_FOR_TEXT_ENCODING_MAPPING_NAMES"
# What wav2vec2 and its kin put in place of the frames that training hides.
_ONLY_FOR_TRAINING = ".masked_spec_embed"
_PACKAGE_LOGGERS = ("transformers", "sentence_transformers", "timm", "huggingface_hub")


def require_packages(*names: str) -> None:
    for name in names:
        if find_spec(name) is None:
            raise ConversionError(f"{name} is not installed: {missing_extra('it', 'pretrained')}")


@contextmanager
def quietly() -> Iterator[None]:
    """Without the packages' progress bars and advice. What matters in those is checked here."""
    from transformers.utils import logging as transformers_logging

    had_bars = transformers_logging.is_progress_bar_enabled()
    levels = {logger: logger.level for logger in map(logging.getLogger, _PACKAGE_LOGGERS)}
    try:
        with warnings.catch_warnings(action="ignore"):
            transformers_logging.disable_progress_bar()
            for logger in levels:
                logger.setLevel(logging.CRITICAL)
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
        if had_bars:
            with warnings.catch_warnings(action="ignore"):
                transformers_logging.enable_progress_bar()


@contextmanager
def loading(what: str) -> Iterator[None]:
    """Turns a package's failure into one message."""
    try:
        with quietly():
            yield
    except ConversionError:
        raise
    except Exception as error:  # the packages have no one base class for their errors
        raise ConversionError(f"its {what} does not load: {one_line(first_line(error))}") from error


def model_options() -> dict[str, object]:
    """For a model's `from_pretrained`. They override whatever its folder asks for."""
    import torch

    return {
        "dtype": torch.float32,
        # A pickle is read without running it.
        "weights_only": True,
        # A config could name kernels on the Hub here, which are code.
        "attn_implementation": None,
        "experts_implementation": None,
    }


def model_class(repository: Repository) -> type[PreTrainedModel]:
    """The class that the config names, which must be one of transformers' own."""
    import transformers

    name = repository.architecture
    if name is None:
        raise ConversionError(f'{files.CONFIG_FILE} has no "architectures"')
    with loading("class"):
        found = getattr(transformers, name, None)
    if isinstance(found, type) and issubclass(found, transformers.PreTrainedModel):
        return found
    if "auto_map" in repository.config:
        raise ConversionError(
            f"its class {name!r} is code in the repository, which edgeflow never runs. If you "
            "trust it, load the model yourself and give it to edgeflow.convert with example="
        )
    raise ConversionError(f"transformers {transformers.__version__} has no class {name!r}")


def has_head(repository: Repository, table: str) -> bool:
    """Whether the model's class is in a table of transformers' `modeling_auto`."""
    from transformers.models.auto import modeling_auto

    return any(
        repository.architecture in ((names,) if isinstance(names, str) else names)
        for names in getattr(modeling_auto, table).values()
    )


def _names_timm(config: Mapping[str, object]) -> bool:
    backbone = config.get("backbone_config") or {}
    return isinstance(backbone, Mapping) and backbone.get("model_type") == "timm_backbone"


def load_model(
    repository: Repository, chosen_class: type[PreTrainedModel] | None = None
) -> PreTrainedModel:
    """In float32, and as the class of its config unless another is chosen.

    transformers makes up the weights that a folder lacks, so that is refused. Only a chosen class
    may lack its pooler, which it then goes without.
    """
    from transformers import AutoConfig

    own_class, folder = model_class(repository), os.fspath(repository.folder)
    if not repository.has(*files.WEIGHT_FILES):
        raise ConversionError(f"it has no weights: {files.WEIGHT_FILES[0]} is missing")
    if repository.is_timm:
        require_packages("timm", "torchvision")
    with loading("config"):
        config = AutoConfig.from_pretrained(folder, **LOCAL_ONLY)
        if _names_timm(config.to_dict()):
            require_packages("timm", "torchvision")
    with loading("model"):
        model, report = (chosen_class or own_class).from_pretrained(
            folder,
            config=config,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # so that they are reported
            **LOCAL_ONLY,
            **model_options(),
        )
    for name, stored, needed in sorted(report["mismatched_keys"]):
        raise ConversionError(
            f'the weight "{name}" is {list(stored)}, and the config implies {list(needed)}'
        )
    missing = sorted(x for x in report["missing_keys"] if not x.endswith(_ONLY_FOR_TRAINING))
    if chosen_class and missing and all(name.startswith("pooler.") for name in missing):
        model.pooler = None
    elif missing:
        others = f" and {len(missing) - 1} more" if missing[1:] else ""
        raise ConversionError(f'its weights lack "{missing[0]}"{others}')
    # The network reads a whole input in one run, and gives no more than its results.
    model.config.use_cache = False
    model.config.output_hidden_states = model.config.output_attentions = False
    return model.eval()


def load_base_model(repository: Repository) -> PreTrainedModel:
    """Without its head."""
    from transformers import AutoModel

    # AutoModel would give T5's encoder a decoder.
    is_encoder = has_head(repository, TEXT_ENCODERS)
    return load_model(repository, model_class(repository) if is_encoder else AutoModel)


def labels_of(model: PreTrainedModel) -> tuple[str, ...]:
    """A class that the config leaves out is named by its number."""
    names = model.config.id2label
    return tuple(str(names.get(index, index)) for index in range(max(names, default=-1) + 1))


def load_image_processor(repository: Repository) -> BaseImageProcessor | None:
    """The one that resizes with Pillow, as edgeflow does. None if the folder has no processor."""
    from transformers import AutoImageProcessor

    if not repository.is_timm and not repository.has(*files.PROCESSOR_FILES):
        return None
    with loading("image processor"):
        folder = os.fspath(repository.folder)
        return AutoImageProcessor.from_pretrained(folder, backend="pil", **LOCAL_ONLY)


def has_tokenizer(repository: Repository) -> bool:
    """Without these files, transformers makes a tokenizer that knows no word."""
    return repository.has(files.TOKENIZER_FILE, *files.VOCABULARY_FILES)


def load_tokenizer(repository: Repository) -> PreTrainedTokenizerBase | None:
    """None if the folder has no tokenizer."""
    from transformers import AutoTokenizer

    if not has_tokenizer(repository):
        return None
    with loading("tokenizer"):
        return AutoTokenizer.from_pretrained(os.fspath(repository.folder), **LOCAL_ONLY)
