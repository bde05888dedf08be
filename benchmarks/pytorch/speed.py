"""Times published models that were converted from PyTorch beside the same ones from ONNX.

    python benchmarks/pytorch/speed.py FOLDER [--threads 1]

The ONNX files and the inputs are the zoo's (benchmarks/zoo/build.py resnet50 minilm). FOLDER keeps
the converted files, so a second run only times them. The two files take turns.
"""

import argparse
import os
import statistics
import time
from collections import Counter
from pathlib import Path

import numpy as np

import edgeflow as ef
from edgeflow_converter.serialization import read_program

ZOO = Path(os.environ.get("EDGEFLOW_ZOO", "~/.cache/edgeflow-zoo")).expanduser()
MODELS = {
    "resnet50": ("AutoModelForImageClassification", "microsoft/resnet-50", {}),
    "minilm": ("AutoModel", "sentence-transformers/all-MiniLM-L6-v2", {"add_pooling_layer": False}),
}
TURNS = 30


def convert_from_pytorch(name: str, inputs: dict[str, np.ndarray], path: Path) -> None:
    import transformers

    kind, repository, options = MODELS[name]
    module = getattr(transformers, kind).from_pretrained(repository, **options)
    lengths = {key: ["batch", "length"] for key, x in inputs.items() if x.ndim == 2}
    ef.convert(module, path, example=inputs, input_shapes=lengths)


def float_ops(path: Path) -> Counter[str]:
    """Those that compute floats, and so not the arithmetic on sizes and masks."""
    nodes = read_program(path).signatures["main"].nodes
    return Counter(node.primitive.name for node in nodes if node.output.dtype.kind == "f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    for name in MODELS:
        inputs = dict(np.load(ZOO / name / "inputs.npz"))
        paths = {way: arguments.folder / f"{name}-{way}.eflow" for way in ("pytorch", "onnx")}
        if not paths["pytorch"].exists():
            convert_from_pytorch(name, inputs, paths["pytorch"])
        if not paths["onnx"].exists():
            ef.convert(ZOO / name / "model.onnx", paths["onnx"])
        interpreters = {
            way: ef.Interpreter(path, threads=arguments.threads) for way, path in paths.items()
        }
        ours, theirs = (next(iter(each.run(inputs).values())) for each in interpreters.values())
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
        seconds: dict[str, list[float]] = {way: [] for way in paths}
        for _ in range(TURNS):
            for way, interpreter in interpreters.items():
                start = time.perf_counter()
                interpreter.run(inputs)
                seconds[way].append(time.perf_counter() - start)
        medians = {way: statistics.median(times) for way, times in seconds.items()}
        for way, path in paths.items():
            print(f"{name} from {way}: {medians[way] * 1e3:.2f} ms, {dict(float_ops(path))}")
        print(f"{name}: {medians['onnx'] / medians['pytorch']:.3f}x the speed by way of ONNX")


if __name__ == "__main__":
    main()
