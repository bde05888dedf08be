"""Damaged dataset caches. None is an error: the pipeline warns, and builds the cache again."""

import json
import struct
import warnings
from collections import namedtuple

import google_crc32c
import numpy as np

import edgeflow as ef
from edgeflow.core import nest
from fuzzing.damage import damaged_bytes, damaged_json

NAME = "data.efcache"
# Marks a case whose checksum was made right, so that its elements may rightly be others.
SEALED = "sealed"
HEAD_BYTES = 40
Pair = namedtuple("Pair", "small flag")


def elements_of(dataset):
    return [[np.asarray(x).tolist() for x in nest.flatten(element)] for element in dataset]


class DatasetCache:
    refusal = ()

    def __init__(self, folder, _thorough):
        self.source = ef.data.Dataset.from_tensor_slices((
            np.arange(18, dtype=np.float32).reshape(3, 2, 3),
            {"id": np.arange(3), "pair": Pair(np.int8([1, 2, 3]), np.array([True, False, True]))},
        ))  # fmt: skip
        self.expected = elements_of(self.source.cache(folder / NAME))
        self.content = (folder / NAME).read_bytes()

    def damaged(self, script):
        kind = script.below(4)
        if kind == 0:
            return {NAME: damaged_bytes(self.content, script)}
        head, body = self.content[:HEAD_BYTES], self.content[HEAD_BYTES:-4]
        if kind == 1:
            body = damaged_bytes(body, script)
        else:
            start = len(body) // len(self.expected) * script.below(len(self.expected))
            end = start + 4 + struct.unpack_from("<I", body, start)[0]
            text = json.dumps(damaged_json(json.loads(body[start + 4 : end]), script)).encode()
            body = body[:start] + struct.pack("<I", len(text)) + text + body[end:]
        return {NAME: head + body + google_crc32c.Checksum(head + body).digest(), SEALED: b""}

    def read(self, folder):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            elements = elements_of(self.source.cache(folder / NAME))
        rebuilt = any("rebuilding" in str(warning.message) for warning in caught)
        if rebuilt or not (folder / SEALED).exists():
            assert elements == self.expected
            assert (folder / NAME).read_bytes() == self.content


TARGETS = [DatasetCache]
