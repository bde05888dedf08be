"""Looking into a checkpoint of either format, one tensor at a time."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from edgeflow.train.entries import MALFORMED, CheckpointError, Entry
from edgeflow.train.locating import PathLike, locate
from edgeflow.train.tensor_bundle import INDEX_SUFFIX, bundle_entries
from edgeflow.train.tensor_file import tensor_file_entries
from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.ir import Array, DType

# What TensorFlow's object-based checkpoints add to a variable's path.
VALUE_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except CheckpointError:
        raise
    except OSError as error:
        raise CheckpointError(f"cannot read {what}: {error.filename}: {error.strerror}") from None
    except MALFORMED as error:
        cause = error if type(error) is ValueError else "it is cut or damaged"
        raise CheckpointError(f"cannot read {what}: {cause}") from None


class CheckpointReader:
    """Reads the description when it opens, and a tensor's bytes only when asked for it."""

    def __init__(self, path: PathLike) -> None:
        self.path = locate(path)
        # From paths of attributes within a model, to the keys that its weights are stored under.
        self.aliases: dict[str, str] = {}
        with _reading(self.path):
            if self.path.endswith(INDEX_SUFFIX):
                entries = bundle_entries(self.path.removesuffix(INDEX_SUFFIX))
            else:
                entries, self.aliases = tensor_file_entries(self.path)
        self.entries: dict[str, Entry] = dict(sorted(entries.items()))

    def _key(self, name: str | bytes) -> str | None:
        given = name.decode() if isinstance(name, bytes) else name
        bare = given.removesuffix(":0")
        choices = given, bare, bare + VALUE_SUFFIX, bare.removesuffix(VALUE_SUFFIX)
        return next((key for key in choices if key in self.entries), None)

    def key_of(self, name: str | bytes) -> str:
        """The stored name that `name` stands for, or an error with the nearest ones."""
        if (key := self._key(name)) is not None:
            return key
        names = [key.removesuffix(VALUE_SUFFIX) for key in self.entries]
        wanted = str(name).removesuffix(VALUE_SUFFIX)
        nearest = difflib.get_close_matches(wanted, names, cutoff=0)
        hint = f"; the nearest names are {', '.join(nearest)}" if nearest else ""
        raise CheckpointError(f'{self.path} has no tensor "{name!s}"{hint}')

    def has_tensor(self, name: str | bytes) -> bool:
        return self._key(name) is not None

    def get_tensor(self, name: str | bytes) -> Array | np.generic | bytes:
        """An array, or a scalar. Strings are bytes, and a partitioned variable comes joined."""
        key = self.key_of(name)
        with _reading(f'the tensor "{key}" of {self.path}'):
            array = self.entries[key].read()
        return array if array.ndim else array[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(entry.shape) for name, entry in self.entries.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        """NumPy's types, with `object` for strings."""
        return {name: entry.type.dtype for name, entry in self.entries.items()}

    def debug_string(self) -> bytes:
        return "".join(
            f"{one_line(name)} (DT_{entry.type.label}) [{','.join(map(str, entry.shape))}]\n"
            for name, entry in self.entries.items()
        ).encode()


def load_checkpoint(ckpt_dir_or_file: PathLike) -> CheckpointReader:
    """Opens a prefix, any one of its files, a state file, or a folder's latest checkpoint."""
    return CheckpointReader(ckpt_dir_or_file)


NewCheckpointReader = load_checkpoint


def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    return list(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: PathLike, name: str) -> Array | np.generic | bytes:
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name)


def print_tensors_in_checkpoint_file(
    file_name: PathLike,
    tensor_name: str | None = "",
    all_tensors: bool = False,
    all_tensor_names: bool = False,
    count_exclude_pattern: str = "",
) -> None:
    """Prints as TensorFlow's inspect_checkpoint does, but raises CheckpointError on a failure."""
    reader = load_checkpoint(file_name)
    names = list(reader.entries) if all_tensors or all_tensor_names else []
    if tensor_name and not (all_tensors or all_tensor_names):
        names = [reader.key_of(tensor_name)]
    elif not (all_tensors or all_tensor_names):
        print(reader.debug_string().decode())
    for name in names:
        entry = reader.entries[name]
        print(f"tensor: {one_line(name)} ({entry.type.name}) {list(entry.shape)}")
        if all_tensors and entry.type.name in ("variant", "resource", "unknown"):
            print("<not convertible to a numpy dtype>")
        elif all_tensors or not all_tensor_names:
            print(reader.get_tensor(name))
    counted = (
        entry
        for name, entry in reader.entries.items()
        if not (count_exclude_pattern and re.search(count_exclude_pattern, name))
    )
    print(f"# Total number of params: {sum(math.prod(entry.shape) for entry in counted)}")
