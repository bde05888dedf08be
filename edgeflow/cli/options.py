"""Options that several commands share, and their parsing."""

from __future__ import annotations

import math
import mimetypes
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgeflow.cli.terminal import UsageError

if TYPE_CHECKING:
    from edgeflow_converter.samples import Files


class Layouts(StrEnum):
    CHANNELS_LAST = "channels-last"
    CHANNELS_FIRST = "channels-first"


class DecimalMarks(StrEnum):
    POINT = "point"
    COMMA = "comma"


# Formats that users of models meet, and that the standard library's table of media types lacks.
_OTHER_FORMATS = (
    ".eflow", ".flac", ".gguf", ".gz", ".keras", ".md", ".npy", ".npz", ".ogg", ".onnx", ".parquet",
    ".pb", ".pkl", ".pt", ".pth", ".safetensors", ".tflite", ".webp", ".xlsx", ".yaml", ".yml",
)  # fmt: skip
DATA_HELP = ".npy, .npz, CSV, JSON, an image, WAV, text or a folder; INPUT=PATH names the input"
InputShapes = Mapping[str, Sequence[int | str | None]]

# Paths stay strings, since pathlib would rewrite hf://.
Source = Annotated[
    str,
    Argument(
        metavar="SOURCE",
        help="An ONNX, TFLite, .pt2 or Keras file, a model's folder, or hf://OWNER/REPO[/PATH].",
    ),
]
Model = Annotated[str, Argument(metavar="MODEL", help="A .eflow file, or hf://OWNER/REPO/PATH.")]
Inputs = Annotated[list[str] | None, Option(metavar="DATA", help=f"Samples: {DATA_HELP}.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Signature = Annotated[
    str | None, Option(metavar="NAME", help="The entry point; the first if unset.")
]
Threads = Annotated[int | None, Option(min=1, max=1024, metavar="N", help="Threads for one run.")]
Shapes = Annotated[
    list[str] | None,
    Option("--shape", metavar="INPUT=1,3,224,224", help="Set an input's free sizes."),
]
Operators = Annotated[
    list[str] | None,
    Option(metavar="FILE.py", help="Run this file of yours, which defines operators."),
]
ReportPage = Annotated[
    str | None, Option("--report", metavar="PAGE.html", help="Write a page on every layer.")
]
Scale = Annotated[
    str | None,
    Option(metavar="X", help="Multiply the data by this, such as 1/255 (the default for images)."),
]
Mean = Annotated[str | None, Option(metavar="X[,X...]", help="Then subtract this, by channel.")]
Std = Annotated[str | None, Option(metavar="X[,X...]", help="Then divide by this, by channel.")]
Layout = Annotated[Layouts | None, Option(help="Where the model has its channels.")]
SampleRate = Annotated[
    int | None, Option(min=1000, max=768000, metavar="HZ", help="The model's rate, for WAV files.")
]
Decimal = Annotated[DecimalMarks | None, Option(help="A CSV file's decimal mark, if in doubt.")]


def _number(text: str, option: str) -> float:
    above, slash, below = text.partition("/")
    try:
        value = float(above) / float(below) if slash else float(above)
    except (ValueError, ZeroDivisionError):
        value = math.nan
    if not math.isfinite(value):
        raise UsageError(f'{option} takes numbers such as 0.5 or 1/255, not "{text}"')
    return value


def sample_files(
    paths: Sequence[str] | None,
    scale: str | None,
    mean: str | None,
    std: str | None,
    layout: Layouts | None,
    sample_rate: int | None,
    decimal: DecimalMarks | None,
) -> Files | None:
    if not paths:
        return None
    return replace(reading_flags(scale, mean, std, layout, sample_rate, decimal), paths=paths)


def reading_flags(
    scale: str | None,
    mean: str | None,
    std: str | None,
    layout: Layouts | None,
    sample_rate: int | None,
    decimal: DecimalMarks | None,
) -> Files:
    """How files are to be read, with no files yet."""
    from edgeflow_converter.samples import Files

    return Files(
        (),
        scale=None if scale is None else _number(scale, "--scale"),
        mean=[_number(x, "--mean") for x in mean.split(",")] if mean else (),
        std=[_number(x, "--std") for x in std.split(",")] if std else (),
        layout=layout.value if layout else None,
        sample_rate=sample_rate,
        decimal={"point": ".", "comma": ","}[decimal.value] if decimal else None,
    )


def pairs(texts: Iterable[str] | None, option: str, form: str) -> dict[str, str]:
    found = {}
    for text in texts or ():
        name, _, value = text.rpartition("=")
        if not name:
            raise UsageError(f'{option} takes {form}, not "{text}"')
        found[name] = value
    return found


def shapes(texts: Iterable[str] | None) -> dict[str, list[int | str | None]]:
    """Sizes are separated by commas, or by x as in 1x3x224x224."""
    found = {}
    for name, shape in pairs(texts, "--shape", "INPUT=1,3,224,224").items():
        sizes = re.split(r",|(?<=\d)x(?=\d)", shape.strip("[]() "))
        found[name] = [_size(size.strip()) for size in sizes if size]
    return found


def _size(text: str) -> int | str | None:
    """A number, a name for a free size, or None to leave the size as it is."""
    if text in ("?", "-1", "None"):
        return None
    if text.isdecimal():
        return int(text)
    if not re.fullmatch(r"[^\W\d]\w*", text):
        raise UsageError(f'--shape takes sizes such as 1,3,224,224, not "{text}"')
    return text


def refuse_with(name: str, **others: object) -> None:
    """The counterpart of `require_with`, for options that do nothing beside `name`."""
    if given := [option for option, value in others.items() if value is not None]:
        raise UsageError(f"--{given[0].replace('_', '-')} does nothing with {name}")


def require_with(needed: object, name: str, **dependants: object) -> None:
    """An option that would do nothing is a mistake, which the user should hear of."""
    given = [option for option, value in dependants.items() if value is not None]
    if given and not needed:
        raise UsageError(f"--{given[0].replace('_', '-')} does nothing without {name}")


def require_suffix(output: str | None, *suffixes: str) -> None:
    """A file named as another common format would mislead every program that opens it."""
    suffix = os.path.splitext(output or "")[1].lower()
    if suffix in suffixes:
        return
    media_type = mimetypes.MimeTypes().types_map[True].get(suffix)
    # .bin promises no format, and .htm is the format of .html.
    allowed = {None, "application/octet-stream", "text/html" if ".html" in suffixes else None}
    if suffix in _OTHER_FORMATS or media_type not in allowed:
        raise UsageError(f"cannot write {output}: the formats are {' and '.join(suffixes)}")


def require_distinct(output: str | None, inputs: Iterable[str | None]) -> None:
    """A slip of the hand must not replace the user's model or data with a result."""
    from edgeflow_converter.samples.files import split_key
    from edgeflow_runtime.paths import split_scheme

    if output is None or not os.path.exists(output):
        return
    for text in filter(None, inputs):
        if split_scheme(text)[0]:  # an address is no file of this machine
            continue
        for path in (split_key(text)[0], split_key(text.partition("=")[2] or text)[0]):
            if path.exists() and path.samefile(output):
                raise UsageError(f"writing {output} would overwrite an input; choose another name")


def define_operators(paths: Sequence[str] | None) -> None:
    from edgeflow.conversion.operators import run_definitions

    for path in dict.fromkeys(paths or ()):
        run_definitions(path)
