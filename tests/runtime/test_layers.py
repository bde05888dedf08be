"""The folders of runtime/src include only themselves and the folders below them."""

import re

from support.native_builds import RUNTIME

SOURCE = RUNTIME / "src"
# From the lowest up.
LAYERS = [
    "base",
    "platform",
    "scalar",
    "simd",
    "kernels",
    "ops",
    "model",
    "executor",
    "text",
    "pipeline",
    "api",
]


def test_every_folder_has_its_layer():
    assert sorted(path.name for path in SOURCE.iterdir() if path.is_dir()) == sorted(LAYERS)


def test_includes_go_down_only():
    includes = [
        (path.relative_to(SOURCE), folder)
        for path in SOURCE.glob("*/**/*.*")
        for folder in re.findall(r'^#include "([^/"]+)/', path.read_text(), re.M)
    ]
    assert len(includes) > 100
    upward = [
        f"{path} includes {folder}/"
        for path, folder in includes
        if LAYERS.index(folder) > LAYERS.index(path.parts[0])
    ]
    assert upward == []
