"""Damaged Keras, .eflow, ONNX and TFLite files. What is not refused goes on to be converted."""

import functools
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import onnx

import edgeflow as ef
from edgeflow.keras.saving import trial
from edgeflow_converter import ConversionError, convert
from edgeflow_converter.conversion import compile_program
from edgeflow_converter.importers.registry import load_source
from edgeflow_converter.serialization import read_program
from edgeflow_converter.serialization.container import read_sections, write_sections
from fuzzing.damage import damaged_bytes, damaged_json, damaged_message
from support import small_models
from support.random_onnx import RandomModel

TESTS = Path(__file__).parents[1]
TFLITE_FILES = sorted(TESTS.glob("converter/tflite/fixtures/*.tflite"))
KERAS_FILES = sorted([*TESTS.glob("keras/files/*.keras"), *TESTS.glob("keras/files/*.h5")])


def onnx_models(count):
    small = [small_models.cnn(), small_models.lookup(), small_models.accumulator()]
    return small + [RandomModel(seed).model for seed in range(count)]


class KerasFile:
    refusal = (ValueError, ConversionError)

    def __init__(self, _folder, _thorough):
        self.seeds = [file.read_bytes() for file in KERAS_FILES]
        # Most cases damage the config alone, and need not start a process for the same weights.
        try_out, remembered = trial.require_readable, functools.lru_cache(trial.require_readable)
        trial.require_readable = lambda source, limit: (
            remembered if isinstance(source, bytes) else try_out
        )(source, limit)

    def damaged(self, script):
        content, kind = script.pick(self.seeds), script.below(8)
        if kind == 0 or not content.startswith(b"PK"):
            return {"model": damaged_bytes(content, script)}
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        if kind == 1:
            members["model.weights.h5"] = damaged_bytes(members["model.weights.h5"], script)
        else:
            name = "metadata.json" if script.below(32) == 31 else "config.json"
            members[name] = json.dumps(damaged_json(json.loads(members[name]), script))
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for name, member in members.items():
                archive.writestr(name, member)
        return {"model": file.getvalue()}

    def read(self, folder):
        model = ef.keras.models.load_model(folder / "model")
        try:
            ef.convert(model, folder / "converted.eflow")
        except ValueError as error:
            raise AssertionError("converting refuses with ConversionError alone") from error


class EflowFile:
    refusal = ConversionError

    def __init__(self, _folder, thorough):
        sources = [*onnx_models(40 if thorough else 6), *TFLITE_FILES]
        self.seeds = [compile_program(load_source(source)) for source in sources]

    def damaged(self, script):
        content, kind = script.pick(self.seeds), script.below(16)
        if kind == 0:
            return {"model": damaged_bytes(content, script)}
        graph, weights = read_sections(np.frombuffer(content, np.uint8))
        weights = weights.tobytes()
        if kind == 1:
            weights = damaged_bytes(weights, script)
        else:
            graph = damaged_bytes(graph, script)
        write_sections(file := io.BytesIO(), graph, [weights])
        return {"model": file.getvalue()}

    def read(self, folder):
        read_program(folder / "model")


class OnnxFile:
    refusal = ConversionError

    def __init__(self, _folder, thorough):
        self.families = [onnx_models(200 if thorough else 20)]
        if thorough:  # ONNX's node tests reach the operators that our models lack
            from onnx.backend.test.loader import load_model_tests

            models = (case.model for case in load_model_tests(kind="node"))
            self.families.append([model for model in models if model.ByteSize() < 4000])
        self.operators = sorted({schema.name for schema in onnx.defs.get_all_schemas()})

    def damaged(self, script):
        model = script.pick(script.pick(self.families))
        if script.below(4) == 0:
            return {"model": damaged_bytes(model.SerializeToString(), script)}
        changed = damaged_message(model, script, {"op_type": self.operators})
        return {"model": changed.SerializeToString()}

    def read(self, folder):
        convert(folder / "model", folder / "converted.eflow")


class TfliteFile(OnnxFile):
    def __init__(self, _folder, _thorough):
        self.seeds = [file.read_bytes() for file in TFLITE_FILES]

    def damaged(self, script):
        return {"model": damaged_bytes(script.pick(self.seeds), script)}


TARGETS = [KerasFile, EflowFile, OnnxFile, TfliteFile]
