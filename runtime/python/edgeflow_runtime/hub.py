"""Files on the Hugging Face Hub, named hf://[TYPE/]OWNER/REPOSITORY[@REVISION]/PATH."""

from __future__ import annotations

import errno
import os
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import quote

from edgeflow_runtime.extras import missing_extra
from edgeflow_runtime.paths import require_local, split_scheme, stays_inside

_NO_SUCH_FILE = "the repository has no such file"


class Address(NamedTuple):
    """`repository` is OWNER/NAME for a model, and else has its type first: datasets/OWNER/NAME."""

    repository: str
    revision: str | None
    path: str

    @property
    def is_model(self) -> bool:
        return self.repository.count("/") == 1

    def __str__(self) -> str:
        revision = f"@{quote(self.revision, safe='')}" if self.revision else ""
        return f"hf://{self.repository}{revision}/{self.path}"


def hub_client() -> ModuleType:
    try:
        import huggingface_hub
        from huggingface_hub import parse_hf_uri  # noqa: F401 (older releases lack it)
    except ImportError:
        raise missing_extra("the model hub", "hub") from None
    return huggingface_hub


def parse_address(source: object) -> Address | None:
    """None for anything that is not on the Hub. The grammar is huggingface_hub's."""
    if not isinstance(source, str | os.PathLike):
        return None
    scheme, location = split_scheme(source)
    if scheme != "hf":
        return None
    text = "hf://" + location.replace("\\", "/")  # as pathlib writes it on Windows

    def invalid(cause: str) -> OSError:
        advice = "Write it as hf://OWNER/REPOSITORY[@REVISION]/PATH"
        return OSError(errno.EINVAL, f"{cause.rstrip('. ')}. {advice}", text)

    try:
        uri = hub_client().parse_hf_uri(text)
    except ValueError as error:
        raise invalid(getattr(error, "msg", str(error))) from None
    if uri.is_bucket:
        raise invalid("Buckets are not supported")
    if not stays_inside(uri.path_in_repo):
        raise invalid("The path leaves the repository")
    repository = uri.id if uri.type == "model" else f"{uri.type}s/{uri.id}"
    return Address(repository, uri.revision, uri.path_in_repo)


def download(address: Address, **options: Any) -> str:
    """The file's path in huggingface_hub's cache."""
    if not address.path:
        raise OSError(errno.EINVAL, "name a file in the repository after it", str(address))
    client, repository = hub_client(), address.repository
    if not address.is_model:
        types, repository = repository.split("/", 1)
        options["repo_type"] = types.removesuffix("s")
    try:
        return str(
            client.hf_hub_download(repository, address.path, revision=address.revision, **options)
        )
    except Exception as error:  # its errors share no base class across versions
        raise OSError(errno.ENOENT, explain(error), str(address)) from None


def download_if_present(address: Address) -> str | None:
    """None if the model's repository has no such file, as opposed to not giving it."""
    try:
        return download(address)
    except OSError as error:
        # A mirror may answer with a bare 404, which the client wraps in an error of its own.
        answer = getattr(getattr(error.__context__, "__cause__", None), "response", None)
        if error.strerror == _NO_SUCH_FILE or getattr(answer, "status_code", None) == 404:
            return None
        # Without a connection, the cache still knows what the Hub once said was missing.
        client, (repository, revision, path) = hub_client(), address
        known = client.try_to_load_from_cache(repository, path, revision=revision)
        if known is not None or client.is_offline_mode():
            return None
        raise


def explain(error: Exception) -> str:
    kinds = {kind.__name__ for kind in type(error).__mro__}
    causes = {
        "GatedRepoError": "the repository is gated: accept its terms, and run `hf auth login`",
        "RepositoryNotFoundError": "there is no such repository, or it needs `hf auth login`",
        "RevisionNotFoundError": "the repository has no such revision",
        "LocalEntryNotFoundError": "the Hub cannot be reached or refuses it, and it is not cached",
        "EntryNotFoundError": _NO_SUCH_FILE,
    }
    first_line = (str(error).strip() or type(error).__name__).splitlines()[0]
    return next((cause for kind, cause in causes.items() if kind in kinds), first_line)


def local_path(source: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """A Hub address becomes the downloaded file's path. Any other address is refused."""
    scheme, _ = split_scheme(source)
    if scheme is None:
        return source
    if address := parse_address(source):
        return download(address)
    require_local(source)
    return source
