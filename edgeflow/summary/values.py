"""Summaries of tensors. Each says whether it was written, which takes a default writer."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Sequence
from typing import Any, SupportsInt

import numpy as np
import numpy.typing as npt

from edgeflow.core.strings import TextLike, as_strings
from edgeflow.summary.writer import SummaryWriter, destination


def _add(
    writer: SummaryWriter, step: int, tag: str, description: str | None, **content: Any
) -> None:
    """Through the messages, since tensorboardX's own functions rewrite the user's tag."""
    from tensorboardX.proto.summary_pb2 import Summary

    value = Summary.Value(tag=tag, **content)
    if description:
        value.metadata.summary_description = description
    writer._write(step, summary=Summary(value=[value]))


def scalar(
    name: str, data: npt.ArrayLike, step: SupportsInt | None = None, description: str | None = None
) -> bool:
    if (place := destination(step)) is None:
        return False
    if (array := np.asarray(data)).size != 1:
        raise ValueError(f'the scalar "{name}" has the shape {list(array.shape)}')
    _add(*place, name, description, simple_value=float(array.item()))
    return True


def histogram(
    name: str,
    data: npt.ArrayLike,
    step: SupportsInt | None = None,
    buckets: int | None = None,
    description: str | None = None,
) -> bool:
    """Of the finite values, in `buckets` (30) of equal width."""
    if (place := destination(step)) is None:
        return False
    values = np.asarray(data).astype(np.float64).ravel()
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if values.size else (0, 0)
    counts, edges = np.histogram(values, np.linspace(low, high, (buckets or 30) + 1))
    fields = {"min": low, "max": high, "num": values.size, "sum": values.sum()}
    bins = {"sum_squares": values @ values, "bucket_limit": edges[1:], "bucket": counts}
    _add(*place, name, description, histo=fields | bins)
    return True


def image(
    name: str,
    data: npt.ArrayLike,
    step: SupportsInt | None = None,
    max_outputs: int = 3,
    description: str | None = None,
) -> bool:
    """[count, height, width, 1 to 4 channels], of floats in [0, 1] or of uint8."""
    from PIL import Image

    if (place := destination(step)) is None:
        return False
    images = np.asarray(data)
    if images.ndim != 4 or not 1 <= images.shape[3] <= 4:
        raise ValueError(
            f'the images "{name}" are {list(images.shape)}, not [count, height, width, channels]'
        )
    images = images[:max_outputs]
    if images.dtype.kind in "fb":
        images = np.rint(np.nan_to_num(images.astype(np.float32)).clip(0, 1) * 255)
    for index, pixels in enumerate(images.clip(0, 255).astype(np.uint8)):
        (height, width, channels), png = pixels.shape, io.BytesIO()
        Image.fromarray(pixels[..., 0] if channels == 1 else pixels).save(png, "PNG")
        fields = {"height": height, "width": width, "colorspace": channels}
        tag = f"{name}/{index}" if len(images) > 1 else name
        _add(*place, tag, description, image=fields | {"encoded_image_string": png.getvalue()})
    return True


def text(
    name: str, data: TextLike, step: SupportsInt | None = None, description: str | None = None
) -> bool:
    """Markdown. TensorBoard shows a vector or a matrix of strings as a table."""
    if (place := destination(step)) is None:
        return False
    strings = as_strings(data).array
    tensor = {
        "dtype": "DT_STRING",
        "tensor_shape": {"dim": [{"size": size} for size in strings.shape]},
        "string_val": list(strings.flat),
    }
    plugin = {"plugin_data": {"plugin_name": "text"}}
    _add(*place, name, description, tensor=tensor, metadata=plugin)
    return True


def embedding(
    name: str,
    matrix: npt.ArrayLike,
    labels: Sequence[Any] | None = None,
    step: SupportsInt | None = None,
) -> bool:
    """A matrix of [points, features] for the projector, with a label for each point."""
    if (place := destination(step, fallback=0)) is None:
        return False
    points = np.asarray(matrix, np.float32)
    if points.ndim != 2 or (labels is not None and len(labels) != len(points)):
        raise ValueError(f'the embedding "{name}" must be a matrix with one label for each row')
    rows = None
    if labels is not None:
        texts = (
            x.decode(errors="replace") if isinstance(x, bytes) else str(x)
            for x in np.asarray(labels).tolist()
        )
        # The projector splits on tabs and line ends, and skips blank lines.
        rows = [re.sub(r"[\t\r\n]", " ", text) if text.strip() else repr(text) for text in texts]
    from tensorboardX.embedding import append_pbtxt, make_mat, make_tsv

    writer, number = place
    # The name becomes a folder's, and goes unescaped into the projector's configuration.
    tag = re.sub(r"[^\w-]", "_", name)
    inner = f"{number:05}/{tag}"
    os.makedirs(folder := os.path.join(writer.logdir, inner), exist_ok=True)
    make_mat(points, folder)
    if rows is not None:
        make_tsv(rows, folder)
    append_pbtxt(rows, None, writer.logdir, _escaped(inner), number, _escaped(tag))
    return True


def _escaped(text: str) -> str:
    """As ASCII in protobuf's text format, since tensorboardX writes in the locale's encoding."""
    return "".join(chr(byte) if byte < 128 else f"\\{byte:03o}" for byte in text.encode())
