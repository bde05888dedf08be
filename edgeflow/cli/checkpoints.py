"""What `edgeflow inspect` says of a checkpoint."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeflow.cli.terminal import array_text, json_values
from edgeflow_converter.text_tables import format_table


def is_checkpoint(path: str) -> bool:
    """Whether the checkpoint reader should have this path, if only to say what is wrong with it."""
    from edgeflow.train import CheckpointError
    from edgeflow.train.locating import locate, prefixes_in

    try:
        found = locate(path)
    except CheckpointError:
        is_folder = os.path.isdir(path)
        beside = prefixes_in(path if is_folder else os.path.dirname(path))
        return bool(beside) and (is_folder or not os.path.exists(path))
    # "model" may be a model, beside the checkpoint "model.index".
    return not os.path.isfile(path) or not found.startswith(f"{path}.")


def checkpoint_report(path: str, names: Sequence[str], as_json: bool) -> Any:
    """Every tensor's type and shape, or the tensors `names` with their values; data or text."""
    from edgeflow.train import load_checkpoint

    reader = load_checkpoint(path)
    keys = [reader.key_of(name) for name in names] or list(reader.entries)
    values = {key: np.asarray(reader.get_tensor(key)) for key in keys} if names else {}
    tensors = [
        {"name": key, "dtype": reader.entries[key].type.name, "shape": reader.entries[key].shape}
        for key in keys
    ]
    count = sum(math.prod(entry.shape) for entry in reader.entries.values())
    if as_json:
        for tensor, array in zip(tensors, values.values(), strict=False):
            tensor["values"] = json_values(array)
        return {"format": "checkpoint", "path": reader.path, "values": count, "tensors": tensors}
    rows = [[str(x["name"]), f"{x['dtype']}{list(x['shape'])}"] for x in tensors]
    if names:
        return "\n".join(f"{key}: {type}\n{array_text(values[key])}" for key, type in rows)
    headline = f"{reader.path}: checkpoint of {len(keys):,} tensors, with {count:,} values"
    return f"{headline}\n{format_table(rows, left=2)}"
