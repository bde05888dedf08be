"""The options of `edgeflow convert` that describe the steps before and after a network."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from edgeflow.cli.terminal import UsageError
from edgeflow_converter.base.keywords import Written
from edgeflow_converter.ir.provenance import Scaling

if TYPE_CHECKING:
    from edgeflow_converter.samples import Files

Task = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="What the file is to do, such as image-classification; none stores no steps.",
    ),
]
Preprocess = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="A step before the network, such as fit=crop."),
]
Postprocess = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="A step after the network, such as threshold=0.7."),
]
Language = Annotated[
    str | None, Option(metavar="CODE", help="The language of the speech, such as en.")
]


def step_options(texts: Iterable[str] | None, flag: str) -> dict[str, object]:
    """OUTER.INNER=VALUE sets an entry of the dict OUTER."""
    found: dict[str, object] = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise UsageError(f'{flag} takes KEY=VALUE, not "{text}"')
        outer, _, inner = key.partition(".")
        outer = outer.replace("-", "_")
        table = found.setdefault(outer, {}) if inner else found
        if not isinstance(table, dict) or (inner or outer) in table:
            raise UsageError(f"{flag} sets {outer} twice")
        table[inner or outer] = Written(value)
    return found


def preprocess_of(
    texts: Iterable[str] | None, flags: Files, data: Files | None, *, has_task: bool
) -> dict[str, object] | Scaling | None:
    options = step_options(texts, "--preprocess")
    if has_task:
        return _with_reading_flags(options, flags) or None
    return options or _scaling_of(flags, data)


def _with_reading_flags(preprocess: dict[str, object], flags: Files) -> dict[str, object]:
    """With a task, --mean and its kin are options of the steps."""
    given = {
        "scale": flags.scale,
        "mean": flags.mean or None,
        "std": flags.std or None,
        "layout": flags.layout,
        "sample_rate": flags.sample_rate,
    }
    given = {name: value for name, value in given.items() if value is not None}
    if twice := sorted(given.keys() & preprocess.keys()):
        raise UsageError(f"{twice[0]} is given both as a flag and with --preprocess")
    return {**preprocess, **given}


def _scaling_of(flags: Files, data: Files | None) -> Scaling | None:
    """Without a task, they are a scaling, for files of the kind that `data` holds."""
    scaling = Scaling(flags.scale, tuple(flags.mean), tuple(flags.std))
    return replace(scaling, for_images=data.are_images() if data else None) if scaling else None


def files_of(paths: Sequence[str] | None, flags: Files, *, has_task: bool) -> Files | None:
    """Flags that the model stores are left out, since it applies them itself."""
    if not paths:
        return None
    files = replace(flags, paths=paths)
    if has_task:
        return replace(files, scale=None, mean=(), std=(), layout=None, sample_rate=None)
    return files
