"""Writes models that transcribe, and what this runtime gives for them.

PYTHONPATH=tests python tests/release/golden/record_speech.py tests/release/golden/NAME-speech

The ops for attention go into a folder beside that one, whose name ends in -bytes.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from edgeflow_converter import primitives as p
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.ir import Graph, Program, parameter
from edgeflow_converter.ir.ports import with_ports
from edgeflow_runtime import Interpreter
from support.digests import digests
from support.speech_models import converted, ctc_model, transcripts
from support.whisper_models import save_whisper


def attention_model():
    def signature(primitive, types, **attributes):
        inputs = tuple(parameter(dtype, shape) for dtype, shape in types)
        return with_ports(Graph(inputs, (primitive(*inputs, scale=0.3, **attributes),)))

    rounded = [(np.float32, (1, *shape)) for shape in [(31, 2, 23), (301, 2, 23), (301, 2, 40)]]
    signatures = {"rounded": signature(p.rounded_attention, rounded)}
    for dtype in np.float16, np.float32:
        tiled = [(np.float32, (9, 2, 23)), (dtype, (2, 5, 23, 64)), (dtype, (2, 5, 64, 64))]
        signatures[f"tiled {dtype.__name__}"] = signature(p.tiled_attention, tiled, length=301)
    return compile_program(Program(signatures))


def write_json(path, recorded):
    path.write_text(json.dumps(recorded, indent=1) + "\n")


def main(folder):
    with tempfile.TemporaryDirectory() as source:
        whisper = converted(save_whisper(source), quantize="dynamic")
    models = {"ctc": ctc_model(), "whisper": whisper}
    folder.mkdir()
    for name, model in models.items():
        (folder / f"{name}.eflow").write_bytes(model)
    write_json(folder / "texts.json", {name: transcripts(x) for name, x in models.items()})

    folder = folder.with_name(f"{folder.name}-bytes")
    folder.mkdir()
    (folder / "attention.eflow").write_bytes(model := attention_model())
    np.savez(folder / "inputs.npz")
    write_json(folder / "digests.json", {"attention": digests(Interpreter(model), {})})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
