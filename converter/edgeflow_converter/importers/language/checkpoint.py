"""The tensors of a model's safetensors files, each read only when it is needed."""

from __future__ import annotations

import re
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import ml_dtypes  # noqa: F401 (it teaches NumPy bfloat16)
import numpy as np
from safetensors import SafetensorError, safe_open

from edgeflow_converter import primitives as p
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.language.config import read_json
from edgeflow_converter.importers.language.decoder import column_runs, columns_at
from edgeflow_converter.ir import Array, Value, constant
from edgeflow_converter.ir.types import FLOAT32

SINGLE_FILE = "model.safetensors"
INDEX_FILE = "model.safetensors.index.json"
_FLOAT_TYPES = ("BF16", "F16", "F32", "F64")
# What stands before a tensor's name depends on the class that saved it.
_WRAPPERS = re.compile(r"^((model|transformer|language_model)\.)+")
# Masks and frequencies that older versions of transformers saved, and the part that sees images.
_UNUSED = re.compile(
    r"\.attn\.(masked_)?bias$|rotary_emb\.inv_freq$|^(vision_tower|multi_modal_projector)\."
)


class _Slice(Protocol):
    """As the safetensors package gives it."""

    def get_shape(self) -> list[int]: ...
    def get_dtype(self) -> str: ...
    def __getitem__(self, index: slice | tuple[slice, slice]) -> Array: ...


@dataclass(frozen=True)
class Tensor:
    name: str
    stored: _Slice

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored.get_shape())

    def read(self, index: slice | tuple[slice, slice] = slice(None)) -> Array:
        """As float32."""
        part = self.stored[index].astype(FLOAT32, copy=False)
        if not np.isfinite(part).all():
            raise ConversionError(f'the tensor "{self.name}" holds NaN or infinity')
        return part


class SourceMatrix:
    """Tensors of [outputs, inputs], one after the other; or else one of [inputs, outputs]."""

    def __init__(self, parts: Sequence[Tensor], *, inputs_first: bool = False) -> None:
        self._parts, self._inputs_first = parts, inputs_first
        self._loaded: Callable[[], Array | None] = lambda: None

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = sum(part.shape[0] for part in self._parts), self._parts[0].shape[1]
        return (rows, columns) if self._inputs_first else (columns, rows)

    def columns(self, start: int, stop: int) -> Array:
        if self._inputs_first:
            return self._parts[0].read(np.s_[:, start:stop])
        pieces = []
        for part in self._parts:
            length = part.shape[0]
            if start < length and stop > 0:
                pieces.append(part.read(np.s_[max(start, 0) : min(stop, length)]))
            start, stop = start - length, stop - length
        return np.concatenate(pieces).T

    def product(self, x: Value) -> Value:
        return p.matmul(x, self._whole())

    def look_up(self, indices: Value) -> Value:
        return columns_at(constant(self._whole()), indices)

    def _whole(self) -> Array:
        """One copy for as long as a graph uses it, and none after that."""
        if (whole := self._loaded()) is None:
            whole = np.empty(self.shape, FLOAT32, order="F")
            for run, columns in column_runs(self):
                whole[:, run] = columns
            self._loaded = weakref.ref(whole)
        return whole


class Checkpoint:
    """`take` gives each tensor that the model needs. `require_all_taken` refuses any other."""

    def __init__(self, folder: Path) -> None:
        self._tensors: dict[str, Tensor] = {}
        for name in weight_files(folder):
            self._add_file(folder, name)

    def _add_file(self, folder: Path, file_name: str) -> None:
        if not (folder / file_name).is_file():
            raise ConversionError(f"the shard {file_name}, which {INDEX_FILE} lists, is missing")
        try:
            file = safe_open(folder / file_name, "numpy")
        except (SafetensorError, OSError) as error:
            raise ConversionError(
                f"{file_name} is damaged, cut short or a Git LFS pointer ({error}); fetch it again"
            ) from None
        for name in file.keys():  # noqa: SIM118 (it is no dict)
            short_name = _WRAPPERS.sub("", name)
            if short_name in self._tensors:
                raise ConversionError(f'the weights hold the tensor "{name}" twice')
            if not _UNUSED.search(short_name):
                self._tensors[short_name] = Tensor(name, file.get_slice(name))

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def take(self, name: str, *shape: int) -> Tensor:
        if name not in self._tensors:
            raise ConversionError(f'the weights lack the tensor "{name}", which the config implies')
        tensor = self._tensors.pop(name)
        if (dtype := tensor.stored.get_dtype()) not in _FLOAT_TYPES:
            raise ConversionError(
                f'the tensor "{tensor.name}" is {dtype}, and not one of {", ".join(_FLOAT_TYPES)}'
            )
        if tensor.shape != shape:
            raise ConversionError(
                f'the tensor "{tensor.name}" is {list(tensor.shape)}, '
                f"and the config implies {list(shape)}"
            )
        return tensor

    def require_all_taken(self) -> None:
        if left := [tensor.name for tensor in self._tensors.values()]:
            others = f" and {len(left) - 1} more" if left[1:] else ""
            raise ConversionError(f'the config has no use for the tensor "{left[0]}"{others}')


def shard_names(index: Path) -> list[str]:
    places = read_json(index).get("weight_map")
    if not isinstance(places, dict) or not places:
        raise ConversionError(f'{INDEX_FILE} has no "weight_map"')
    for name in places.values():
        if not isinstance(name, str) or not re.fullmatch(r"[^/\\:\0]+", name):
            raise ConversionError(f"{INDEX_FILE} names {name!r}, which is no file of its folder")
    return sorted(set(places.values()))


def weight_files(folder: Path) -> list[str]:
    if (folder / SINGLE_FILE).exists():
        return [SINGLE_FILE]
    if (folder / INDEX_FILE).exists():
        return shard_names(folder / INDEX_FILE)
    raise ConversionError(
        f"it has neither {SINGLE_FILE} nor {INDEX_FILE}. Weights in PyTorch's own format are not "
        "read: load the model with transformers, and write it with save_pretrained"
    )
