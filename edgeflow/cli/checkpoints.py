"""What `edgeflow inspect` says of a checkpoint."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence

import numpy as np

from edgeflow.cli.terminal import array_text, json_values, say, say_json
from edgeflow_converter.base.text_tables import format_table, one_line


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


def print_checkpoint(path: str, names: Sequence[str], as_json: bool) -> None:
    """Every tensor's type and shape, or the tensors `names` with their values."""
    from edgeflow.train import load_checkpoint

    reader = load_checkpoint(path)
    keys = [reader.key_of(name) for name in names] or list(reader.entries)
    entries = {key: reader.entries[key] for key in keys}
    values = {key: np.asarray(reader.get_tensor(key)) for key in keys} if names else {}
    count = sum(math.prod(entry.shape) for entry in reader.entries.values())
    if as_json:
        tensors = [
            {"name": key, "dtype": entry.type.name, "shape": entry.shape}
            | ({"values": json_values(values[key])} if names else {})
            for key, entry in entries.items()
        ]
        say_json({"format": "checkpoint", "path": reader.path, "values": count, "tensors": tensors})
        return
    rows = [[key, f"{entry.type.name}{list(entry.shape)}"] for key, entry in entries.items()]
    if names:
        for key, description in rows:
            say(f"{one_line(key)}: {description}\n{array_text(values[key])}")
    else:
        say(f"{one_line(reader.path)}: checkpoint of {len(keys):,} tensors, with {count:,} values")
        say(format_table(rows, left=2))
