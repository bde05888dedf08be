"""Downloading what a conversion reads of a repository, and nothing else."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.language.checkpoint import shard_names
from edgeflow_converter.importers.pretrained import repository as files
from edgeflow_converter.importers.pretrained.repository import Repository, sentence_modules
from edgeflow_runtime import hub

# A repository may lack any of these.
_SETTINGS = (
    *files.PROCESSOR_FILES,
    "added_tokens.json",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
)
# sentence-transformers once named a Transformer's settings after its family.
_TRANSFORMER_SETTINGS = tuple(
    f"sentence_{family}_config.json"
    for family in ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
)
_MODULES_WITH_WEIGHTS = ("Dense", "LayerNorm", "WeightedLayerPooling")


class _Folder:
    """A folder of a repository, at one commit."""

    def __init__(self, address: hub.Address, path: PurePosixPath) -> None:
        self._address, self._path = address, path

    def fetch(self, name: str) -> Path | None:
        found = hub.download_if_present(self._address._replace(path=str(self._path / name)))
        return Path(found) if found else None

    def fetch_all(self, names: Iterable[str]) -> None:
        for name in names:
            self.fetch(name)

    def fetch_first(self, names: Iterable[str]) -> Path | None:
        return next(filter(None, map(self.fetch, names)), None)

    def fetch_weights(self) -> None:
        weights = self.fetch_first(files.WEIGHT_FILES)
        if weights is None:
            raise ConversionError(
                "it has no weights for PyTorch. If it holds ONNX or TFLite files, name one after "
                "the repository, as in hf://OWNER/REPOSITORY/onnx/model.onnx"
            )
        if weights.suffix == ".json":
            self.fetch_all(shard_names(weights))


def fetch_pretrained(address: hub.Address, root: Path) -> None:
    """Fills `root`, the commit's folder in the Hub's cache, which has modules.json if there is one.

    Modules or a config that are refused cost no download of weights.
    """
    modules = sentence_modules(root)
    network = _Folder(address, modules[0].path if modules else PurePosixPath())
    network.fetch(files.CONFIG_FILE)
    repository = Repository.read(root)
    network.fetch_weights()
    if not repository.is_timm:
        network.fetch_all(_SETTINGS)
        if not network.fetch(files.TOKENIZER_FILE):
            network.fetch_all(files.VOCABULARY_FILES)
    if modules:
        _Folder(address, PurePosixPath()).fetch(files.SENTENCE_CONFIG_FILE)
        network.fetch_first(_TRANSFORMER_SETTINGS)
    for module in modules[1:]:
        folder = _Folder(address, module.path)
        folder.fetch(files.CONFIG_FILE)
        if module.kind in _MODULES_WITH_WEIGHTS:
            folder.fetch_weights()
