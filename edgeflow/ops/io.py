"""`tf.io`: reading files, and decoding what they hold."""

import functools
import glob
import os
import shutil
from typing import TYPE_CHECKING

from edgeflow.core.missing import Namespace, explaining_missing_names
from edgeflow.ops.files import read_file, write_file
from edgeflow.ops.image.codecs import (
    decode_bmp,
    decode_gif,
    decode_image,
    decode_jpeg,
    decode_png,
    encode_jpeg,
    encode_png,
)
from edgeflow.ops.records import decode_csv, decode_raw

__all__ = [
    "decode_bmp", "decode_csv", "decode_gif", "decode_image", "decode_jpeg", "decode_png",
    "decode_raw", "encode_jpeg", "encode_png", "gfile", "read_file", "write_file",
]  # fmt: skip

# Only local files are read, so Python's own functions do.
gfile = Namespace(
    "edgeflow.io.gfile",
    GFile=lambda name, mode="r": open(name, mode, encoding=None if "b" in mode else "utf-8"),  # noqa: SIM115
    exists=os.path.exists,
    glob=lambda pattern: sorted(glob.glob(os.fspath(pattern))),
    isdir=os.path.isdir,
    join=os.path.join,
    listdir=os.listdir,
    makedirs=functools.partial(os.makedirs, exist_ok=True),
    mkdir=os.mkdir,
    remove=os.remove,
    rmtree=shutil.rmtree,
)

if not TYPE_CHECKING:  # a type checker would accept any name
    __getattr__ = explaining_missing_names(__name__, __all__)
