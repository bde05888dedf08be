"""Reading the FlatBuffers of TFLite's metadata, for which LiteRT has no generated classes.

Fields are numbered as in TensorFlow's metadata_schema.fbs and MediaPipe's
object_detector_metadata_schema.fbs. Damage raises one of `reader.MALFORMED`.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from mmap import mmap

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table

from edgeflow_converter.importers.tflite.schema import Fields, classes, slot_of, text
from edgeflow_converter.importers.tflite.storage import Storage
from edgeflow_converter.ir import Array

_OFFSET_BYTES = 4


class _Content(IntEnum):
    """The members of the union ContentProperties that are read."""

    IMAGE = 2
    BOXES = 3


class _Unit(IntEnum):
    """The members of the union ProcessUnitOptions that are read."""

    NORMALIZATION = 1
    SCORE_CALIBRATION = 2
    SCORE_THRESHOLD = 3


_AXIS_LABELS, _VALUE_LABELS = 2, 3  # of AssociatedFileType
_BOUNDARIES = 1  # of BoundingBoxType
_PIXEL = 1  # of CoordinateType


class _Table:
    """A table's fields by their numbers. One that is absent is zero or empty."""

    def __init__(self, buffer: bytes, pointer: int) -> None:
        self._raw = Table(buffer, Table(buffer, 0).Indirect(pointer))

    @classmethod
    def root(cls, buffer: bytes, identifier: bytes) -> _Table:
        if buffer[4:8] != identifier:
            raise ValueError("it is of an unknown version")
        return cls(buffer, 0)

    def _place(self, field: int) -> int:
        """Relative to the table, or 0."""
        return int(self._raw.Offset(slot_of(field)))

    def byte(self, field: int) -> int:
        return int(self._raw.GetSlot(slot_of(field), 0, number_types.Uint8Flags))

    def real(self, field: int) -> float:
        return float(self._raw.GetSlot(slot_of(field), 0, number_types.Float32Flags))

    def numbers(self, field: int, dtype: str) -> Array:
        place = self._place(field)
        if not place:
            return np.zeros(0, dtype)
        raw = self._raw
        return np.frombuffer(raw.Bytes, dtype, raw.VectorLen(place), raw.Vector(place))

    def string(self, field: int) -> str:
        return text(self.numbers(field, "u1").tobytes())

    def table(self, field: int) -> _Table | None:
        place = self._place(field)
        return _Table(self._raw.Bytes, self._raw.Pos + place) if place else None

    def tables(self, field: int) -> list[_Table]:
        count = len(self.numbers(field, "<u4"))
        start = self._raw.Vector(self._place(field)) if count else 0
        return [_Table(self._raw.Bytes, start + i * _OFFSET_BYTES) for i in range(count)]


@dataclass(frozen=True)
class BoxFormat:
    """`order` says where the left, top, right and bottom are, if the box `has_corners`."""

    has_corners: bool
    order: tuple[int, ...]
    in_pixels: bool


@dataclass(frozen=True)
class TensorMetadata:
    name: str
    is_image: bool
    box_format: BoxFormat | None
    # The tensor is (pixel - mean) / std.
    mean: tuple[float, ...]
    std: tuple[float, ...]
    threshold: float | None
    is_calibrated: bool
    # The first one, since the others are translations.
    label_file: str | None


@dataclass(frozen=True, eq=False)
class AnchorDecoding:
    """For a detector that leaves decoding and suppression to its user."""

    anchors: Array
    box_scales: tuple[float, float, float, float]
    exponential: bool
    sigmoid: bool


@dataclass(frozen=True)
class Metadata:
    """Of the first subgraph. Its inputs and outputs are in that subgraph's order."""

    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    decoding: AnchorDecoding | None


def _box_format(properties: _Table) -> BoxFormat:
    return BoxFormat(
        has_corners=properties.byte(1) == _BOUNDARIES,
        order=tuple(properties.numbers(0, "<u4").tolist()) or (0, 1, 2, 3),
        in_pixels=properties.byte(2) == _PIXEL,
    )


def _tensor(table: _Table) -> TensorMetadata:
    # A union takes two fields: which member it is, and that member's table.
    content = table.table(3)
    kind, properties = (content.byte(0), content.table(1)) if content else (0, None)
    units = {unit.byte(0): unit.table(1) for unit in table.tables(4)}
    normalization, threshold = units.get(_Unit.NORMALIZATION), units.get(_Unit.SCORE_THRESHOLD)
    mean, std = (
        tuple(normalization.numbers(field, "<f4").tolist()) if normalization else ()
        for field in (0, 1)
    )
    label_files = [
        file.string(0) for file in table.tables(6) if file.byte(2) in (_AXIS_LABELS, _VALUE_LABELS)
    ]
    return TensorMetadata(
        name=table.string(0),
        is_image=kind == _Content.IMAGE,
        box_format=_box_format(properties) if properties and kind == _Content.BOXES else None,
        mean=mean,
        std=std,
        threshold=threshold.real(0) if threshold else None,
        is_calibrated=_Unit.SCORE_CALIBRATION in units,
        label_file=label_files[0] if label_files else None,
    )


def _anchor_decoding(buffer: bytes) -> AnchorDecoding:
    options = _Table.root(buffer, b"V001")
    anchor_options, decoding = options.table(1), options.table(2)
    fixed_anchors = anchor_options.table(0) if anchor_options else None
    if fixed_anchors is None or decoding is None:
        raise ValueError("its detector has no anchors, or no way to decode them")
    anchors = [[anchor.real(field) for field in range(4)] for anchor in fixed_anchors.tables(0)]
    return AnchorDecoding(
        anchors=np.array(anchors, np.float32),
        box_scales=(decoding.real(6), decoding.real(7), decoding.real(8), decoding.real(9)),
        exponential=bool(decoding.byte(10)),
        sigmoid=bool(decoding.byte(11)),
    )


def read_metadata(content: bytes | mmap) -> Metadata | None:
    """None for a model that has none."""
    model = Fields(classes.Model.GetRootAs(content))
    buffers = {text(entry.Name()): entry.Buffer() for entry in model["metadata"]}
    if "TFLITE_METADATA" not in buffers:
        return None
    storage = Storage(model, np.frombuffer(content, np.uint8), None)
    subgraphs = _Table.root(storage.buffer(buffers["TFLITE_METADATA"]).tobytes(), b"M001").tables(3)
    if not subgraphs:
        return None
    subgraph = subgraphs[0]
    custom = {entry.string(0): entry.numbers(1, "u1") for entry in subgraph.tables(9)}
    detector = custom.get("DETECTOR_METADATA")
    return Metadata(
        inputs=[_tensor(table) for table in subgraph.tables(2)],
        outputs=[_tensor(table) for table in subgraph.tables(3)],
        decoding=None if detector is None else _anchor_decoding(detector.tobytes()),
    )
