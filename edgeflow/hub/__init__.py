"""The Hugging Face Hub. An address, hf://OWNER/REPOSITORY[@REVISION]/PATH, works as a path."""

from __future__ import annotations

import errno
import os
import posixpath
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeflow_converter.parity import Report

__all__ = ["download", "push"]


def download(address: str) -> Path:
    """The path of the file in huggingface_hub's cache. An ONNX file's weights come along."""
    from edgeflow_converter.importers.downloads import local_source
    from edgeflow_runtime.hub import parse_address

    if parse_address(address) is None:
        raise ValueError(f'"{address}" is not of the form hf://OWNER/REPOSITORY/PATH')
    return Path(local_source(address))


def push(
    model: str | os.PathLike[str],
    address: str,
    *,
    report: Report | None = None,
    private: bool = True,
    token: str | None = None,
) -> str:
    """Uploads a .eflow file and a card for it in one commit, and returns the file's address.

    `address` is OWNER/REPOSITORY or hf://OWNER/REPOSITORY[@BRANCH][/PATH]. A new repository is
    private unless `private` is false. `report`, from `ef.verify`, goes on the card. The card is
    README.md, or lies beside the model if the repository has a README.md about something else.
    """
    from edgeflow.hub.card import marker, model_card
    from edgeflow_runtime import hub

    target = hub.parse_address(address) or hub.parse_address(f"hf://{address}")
    assert target is not None
    if not target.is_model:
        raise ValueError(f'"{address}" is not in a model repository')
    if not target.path or os.fspath(address).endswith("/"):
        target = target._replace(path=posixpath.join(target.path, Path(model).name))
    card = model_card(Path(model), target, report)
    client = hub.hub_client()
    api = client.HfApi(token=token)
    try:
        api.create_repo(target.repository, private=private, exist_ok=True)
        readme = _readme(api, target)
        is_free = readme is None or marker(target) in readme
        api.create_commit(
            target.repository,
            [
                client.CommitOperationAdd(target.path, os.fspath(model)),
                client.CommitOperationAdd(
                    "README.md" if is_free else f"{target.path}.md", card.encode()
                ),
            ],
            commit_message=f"Add {target.path}",
            revision=target.revision,
        )
    except Exception as error:  # the client's errors share no base class across versions
        raise OSError(errno.EIO, f"cannot upload: {hub.explain(error)}", str(target)) from error
    return str(target)


def _readme(api: Any, target: Any) -> str | None:
    if not api.file_exists(target.repository, "README.md", revision=target.revision):
        return None
    path = api.hf_hub_download(target.repository, "README.md", revision=target.revision)
    return Path(path).read_text(encoding="utf-8", errors="replace")
