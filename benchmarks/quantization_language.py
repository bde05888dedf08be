"""What the quantized modes cost two language models, on real text.

    python benchmarks/quantization_language.py gpt2 distilgpt2.onnx [MODE ...] [--calibrate]
    python benchmarks/quantization_language.py minilm model.onnx model_quantized.onnx [MODE ...]

distilgpt2.onnx is distilbert/distilgpt2 exported with the one input `input_ids`. The MiniLM files
are those of Xenova/all-MiniLM-L6-v2. The text is the Python language reference, which ships with
Python. It needs the package `tokenizers<1`.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from tokenizers import Tokenizer

import edgeflow as ef

TESTED = ("objects", "naming", "exceptions", "execmodel", "import", "try", "function", "class")
CALIBRATING = ("assignment", "calls", "comparisons", "booleans", "for", "with", "binary", "types")


def windows(repository: str, names: Sequence[str], length: int) -> list[np.ndarray]:
    """The first `length` tokens of each topic, as batches of one."""
    tokenizer = Tokenizer.from_pretrained(repository)
    tokenizer.no_padding()
    tokenizer.enable_truncation(length)
    texts = (" ".join(topics[name].split("\n\n", 1)[1].split()) for name in names)
    return [np.array([tokenizer.encode(text).ids], np.int64) for text in texts]


def conversions(
    source: str, modes: Sequence[str], calibration: Any, always_calibrate: bool
) -> Iterator[tuple[str | None, ef.Interpreter, str]]:
    """For float and each mode: its name, an interpreter, and a line on the file."""
    with tempfile.TemporaryDirectory() as folder:
        for mode in None, *modes:
            data = calibration if mode == "int8" or (mode and always_calibrate) else None
            start = time.process_time()
            result = ef.convert(source, Path(folder, "m.eflow"), quantize=mode, calibration=data)
            seconds = time.process_time() - start
            if mode is None:
                float_size = result.size
            line = (
                f"{mode or 'float32':8} size {result.size / float_size:.4f}x  in {seconds:4.1f} s"
            )
            yield mode, ef.Interpreter(result.path.read_bytes(), threads=1), line


def perplexity(interpreter: ef.Interpreter, sequences: Sequence[np.ndarray]) -> float:
    losses = []
    for ids in sequences:
        logits = interpreter(ids)[0, :-1]
        logits = logits - logits.max(-1, keepdims=True)
        chosen = np.take_along_axis(logits, ids[0, 1:, None], -1)[:, 0]
        losses.append(np.log(np.exp(logits).sum(-1)) - chosen)
    return float(np.exp(np.concatenate(losses).mean()))


def gpt2(arguments: argparse.Namespace) -> None:
    tested, calibration = (windows("distilbert/distilgpt2", x, 256) for x in (TESTED, CALIBRATING))
    modes = arguments.modes or ["float16", "dynamic", "int4"]
    for mode, interpreter, line in conversions(
        arguments.model, modes, calibration, arguments.calibrate
    ):
        measured = perplexity(interpreter, tested)
        if mode is None:
            reference = measured
        print(f"{line}  perplexity {measured:.2f} ({measured / reference - 1:+.1%})", flush=True)


def minilm(arguments: argparse.Namespace) -> None:
    import onnxruntime

    def feeds(names: Sequence[str]) -> list[dict[str, np.ndarray]]:
        return [
            {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
            for ids in windows("sentence-transformers/all-MiniLM-L6-v2", names, 128)
        ]

    def on_onnxruntime(path: str) -> np.ndarray:
        session = onnxruntime.InferenceSession(path)
        return np.concatenate([session.run(None, each)[0][0] for each in tested])

    def error(got: np.ndarray) -> str:
        return f"relative error {np.linalg.norm(got - expected) / np.linalg.norm(expected):.4f}"

    tested = feeds(TESTED)
    expected = on_onnxruntime(arguments.model)
    print(
        f"the published int8 model, on ONNX Runtime: {error(on_onnxruntime(arguments.published))}"
    )
    modes = arguments.modes or ["float16", "dynamic", "int8", "int4"]
    for _, interpreter, line in conversions(
        arguments.model, modes, feeds(CALIBRATING), arguments.calibrate
    ):
        got = np.concatenate([next(iter(interpreter.run(each).values()))[0] for each in tested])
        print(f"{line}  {error(got)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for measure, files in (gpt2, ["model"]), (minilm, ["model", "published"]):
        command = commands.add_parser(measure.__name__)
        for name in files:
            command.add_argument(name)
        command.add_argument("modes", nargs="*")
        command.add_argument("--calibrate", action="store_true", help="give every mode data")
        command.set_defaults(measure=measure)
    arguments = parser.parse_args()
    arguments.measure(arguments)


if __name__ == "__main__":
    main()
