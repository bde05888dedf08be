"""Models on the Hugging Face Hub, named hf://OWNER/REPOSITORY[@REVISION]/PATH."""

from __future__ import annotations

import errno
import os
import re
from typing import Any, NamedTuple

_PREFIX = re.compile(r"hf:[/\\]+")  # pathlib turns the two slashes into one
_ADDRESS = re.compile(
    r"(?P<repository>[^/@]+/[^/@]+)(@(?P<revision>refs/(pr|convert)/[^/]+|[^/]+))?(/(?P<path>.*))?"
)


class Address(NamedTuple):
    repository: str
    revision: str | None
    path: str

    def __str__(self) -> str:
        revision = f"@{self.revision.replace('/', '%2F')}" if self.revision else ""
        return f"hf://{self.repository}{revision}/{self.path}"


def parse_address(source: Any) -> Address | None:
    """None for anything that is not on the Hub."""
    text = os.fspath(source) if isinstance(source, os.PathLike) else source
    if not isinstance(text, str) or not (prefix := _PREFIX.match(text)):
        return None
    match = _ADDRESS.fullmatch(text[prefix.end() :].replace("\\", "/"))
    if not match or ".." in (match["path"] or "").split("/"):
        raise OSError(errno.EINVAL, "write it as hf://OWNER/REPOSITORY[@REVISION]/PATH", text)
    revision = match["revision"] and re.sub("%2[Ff]", "/", match["revision"])
    return Address(match["repository"], revision, match["path"] or "")


def hub_client() -> Any:
    try:
        import huggingface_hub
    except ImportError:
        raise ImportError('the model hub needs a package: pip install "edgeflow[hub]"') from None
    return huggingface_hub


def download(address: Address, **options: Any) -> str:
    """The file's path in huggingface_hub's cache."""
    if not address.path:
        raise OSError(errno.EINVAL, "name a file in the repository after it", str(address))
    client = hub_client()
    try:
        return str(
            client.hf_hub_download(
                address.repository, address.path, revision=address.revision, **options
            )
        )
    except Exception as error:  # its errors share no base class across versions
        raise OSError(errno.ENOENT, explain(error), str(address)) from None


def explain(error: Exception) -> str:
    kinds = {kind.__name__ for kind in type(error).__mro__}
    causes = {
        "GatedRepoError": "the repository is gated: accept its terms, and run `hf auth login`",
        "RepositoryNotFoundError": "there is no such repository, or it needs `hf auth login`",
        "RevisionNotFoundError": "the repository has no such revision",
        "LocalEntryNotFoundError": "the Hub cannot be reached or refuses it, and it is not cached",
        "EntryNotFoundError": "the repository has no such file",
    }
    first_line = (str(error).strip() or type(error).__name__).splitlines()[0]
    return next((cause for kind, cause in causes.items() if kind in kinds), first_line)


def local_path(source: Any) -> Any:
    """A Hub address becomes the downloaded file's path. Anything else passes through."""
    address = parse_address(source)
    return source if address is None else download(address)
