"""Downloading what a conversion reads of a repository, and nothing else."""

from __future__ import annotations

from pathlib import Path

from edgeflow_converter.importers.language.architecture import read_architecture
from edgeflow_converter.importers.language.checkpoint import INDEX_FILE, SINGLE_FILE, shard_names
from edgeflow_runtime import hub

# A repository may lack any of these.
_TEXT_FILES = (
    "chat_template.jinja",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
)


def fetch_language_model(address: hub.Address, config: Path) -> None:
    """Fills the folder of `config` in the Hub's cache. A refused config costs no download."""
    read_architecture(config)
    for name in _TEXT_FILES:
        hub.download_if_present(address._replace(path=name))
    if not hub.download_if_present(address._replace(path=SINGLE_FILE)):
        index = hub.download_if_present(address._replace(path=INDEX_FILE))
        for name in shard_names(Path(index)) if index else ():
            hub.download(address._replace(path=name))
