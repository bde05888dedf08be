"""Damaged checkpoints, ours and TensorFlow's. Most get right checksums, to reach what is behind."""

import json
import struct
from contextlib import suppress
from pathlib import Path

import google_crc32c
import numpy as np

import edgeflow as ef
from edgeflow.train import Checkpoint, CheckpointError, load_checkpoint
from edgeflow.train.sorted_table import TABLE_MAGIC, masked_checksum, table_items
from fuzzing.damage import damaged_bytes, damaged_json

TENSORFLOW = Path(__file__).parents[1] / "train/tensorflow"


def files_in(folder):
    return {file.name: file.read_bytes() for file in sorted(folder.iterdir())}


def read_every_tensor(folder):
    reader = load_checkpoint(folder)
    reader.debug_string()
    reader.get_variable_to_dtype_map()
    for name in reader.get_variable_to_shape_map():
        with suppress(CheckpointError):
            reader.get_tensor(name)


class OurCheckpoint:
    refusal = CheckpointError

    def __init__(self, folder, _thorough):
        self._checkpoint().save(folder / "run")
        self.files = files_in(folder)
        content = self.files["run-1.safetensors"]
        (length,) = struct.unpack_from("<Q", content)
        self.header, self.data = json.loads(content[8 : 8 + length]), content[8 + length :]
        self.header["__metadata__"] = json.loads(self.header["__metadata__"]["edgeflow"])

    @staticmethod
    def _checkpoint():
        weights = [ef.Variable(np.ones((2, 3), np.float32)), ef.Variable(np.int8(3))]
        optimizer = ef.keras.optimizers.Adam()
        optimizer.build(weights[:1])
        data = ef.data.Dataset.range(6).shuffle(4).batch(2)
        mean = ef.keras.metrics.Mean()
        return Checkpoint(weights=weights, optimizer=optimizer, batches=iter(data), mean=mean)

    def damaged(self, script):
        kind = script.below(8)
        if kind < 2:
            name = script.pick(self.files)
            return self.files | {name: damaged_bytes(self.files[name], script)}
        header, data = json.loads(json.dumps(self.header)), self.data
        if kind < 5:
            header = damaged_json(header, script)
        elif kind < 7:
            fields = header[script.pick(header["__metadata__"]["crc32c"])]
            fields["dtype"] = script.pick(["F32", "I32", "I64", "U64", "F64", "BF16", "BOOL"])
            fields["shape"] = [script.below(5) for _ in range(script.below(3))]
            size = 1 if fields["dtype"] == "BOOL" else int(fields["dtype"][-2:]) // 8
            start = script.below(len(data))
            fields["data_offsets"] = [start, start + size * int(np.prod(fields["shape"]))]
        else:
            data = damaged_bytes(data, script)
        if kind >= 5:
            checksums = header["__metadata__"]["crc32c"]
            for name in checksums:
                checksums[name] = google_crc32c.value(data[slice(*header[name]["data_offsets"])])
        if isinstance(header, dict) and "__metadata__" in header:
            header["__metadata__"] = {"edgeflow": json.dumps(header["__metadata__"])}
        text = json.dumps(header).encode()
        return self.files | {"run-1.safetensors": struct.pack("<Q", len(text)) + text + data}

    def read(self, folder):
        read_every_tensor(folder)
        checkpoint = self._checkpoint()
        checkpoint.restore(folder).expect_partial()
        next(checkpoint.batches, None)
        ef.random.uniform([2])


def _varints(*numbers):
    content = bytearray()
    for number in numbers:
        while number >= 0x80:
            content.append(number & 0x7F | 0x80)
            number >>= 7
        content.append(number)
    return bytes(content)


def _block(items):
    """With no shared prefixes, and one restart point."""
    records = (_varints(0, len(key), len(value)) + key + value for key, value in items.items())
    return b"".join(records) + struct.pack("<II", 0, 1)


def _table(block, change_index):
    def sealed(content):
        return content + b"\0" + struct.pack("<I", masked_checksum(content + b"\0"))

    index = change_index(_block({b"\xff": _varints(0, len(block))}))
    footer = _varints(0, 0, len(sealed(block)), len(index)).ljust(40, b"\0")
    return sealed(block) + sealed(index) + footer + TABLE_MAGIC


class TensorFlowCheckpoint:
    refusal = CheckpointError

    def __init__(self, _folder, _thorough):
        self.seeds = [files_in(TENSORFLOW / seed) for seed in ("sharded", "v1_saver", "v2_object")]
        for files in self.seeds:
            del files["expected.npz"], files["listing.txt"]

    def damaged(self, script):
        files, kind = script.pick(self.seeds), script.below(8)
        if kind < 2:
            name = script.pick(files)
            return files | {name: damaged_bytes(files[name], script)}
        name = max(name for name in files if name.endswith(".index"))
        items = table_items(files[name])
        if kind >= 4:
            key = script.pick(items)
            value, at = items[key], script.below(len(items[key]))
            large = value[:at] + _varints(2 ** script.below(64)) + value[at + 1 :]
            items[key] = large if kind == 4 else damaged_bytes(value, script)
        block = damaged_bytes(_block(items), script) if kind == 2 else _block(items)
        index = _table(block, lambda x: damaged_bytes(x, script) if kind == 3 else x)
        return files | {name: index}

    def read(self, folder):
        read_every_tensor(folder)


TARGETS = [OurCheckpoint, TensorFlowCheckpoint]
