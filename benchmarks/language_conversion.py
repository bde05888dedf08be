"""What converting a language model takes, and what its rounding costs. Linux only.

    python benchmarks/language_conversion.py hf://HuggingFaceTB/SmolLM2-135M-Instruct dynamic int4
    python benchmarks/language_conversion.py --random 16 float32 dynamic

Memory is the peak of the converting process's private pages (RssAnon), sampled 50 times a second.
Perplexity is over the second halves of four passages of 512 tokens from the Python language
reference. `--random` takes so many layers of Llama 3.2 1B's shape, with random weights.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

from edgeflow_runtime import Generator

PASSAGES, LENGTH = 4, 512
LLAMA_1B = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}


def random_model(parent: Path, layers: int) -> Path:
    import ml_dtypes

    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support import language_models as models

    sizes = LLAMA_1B | {"num_hidden_layers": layers}
    tensors = {
        name: models.random_tensor(name, shape).astype(ml_dtypes.bfloat16)
        for name, shape in models.tensor_shapes(models.CONFIGS["llama"] | sizes).items()
    }
    return models.write_language_model(parent, tensors=tensors, shards=2, **sizes)


def convert(source: str | Path, path: Path, mode: str) -> tuple[float, int]:
    """The seconds that it takes, and the peak of its private bytes."""
    options = [] if mode == "float32" else ["--quantize", mode]
    command = [sys.executable, "-m", "edgeflow.cli", "convert", source, "-o", path, "--no-verify"]
    began, peak = time.perf_counter(), 0
    with subprocess.Popen([*command, *options], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"RssAnon:\s*(\d+)", status))])
            time.sleep(0.02)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - began, peak * 1024


def perplexity(path: Path) -> float:
    generator = Generator(path, context=LENGTH)
    text = " ".join(topics[name] for name in ("execmodel", "objects", "import"))
    tokens = generator.encode(" ".join(text.split()))[: PASSAGES * LENGTH]
    losses = []
    for passage in np.reshape(tokens, (PASSAGES, LENGTH)).tolist():
        generator.reset()
        scores = generator.feed(passage[: LENGTH // 2 + 1])
        for token in passage[LENGTH // 2 + 1 :]:
            shifted = scores.astype(np.float64) - scores.max()
            losses.append(np.log(np.exp(shifted).sum()) - shifted[token])
            scores = generator.feed([token])
    return np.exp(np.mean(losses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", help="a folder or an address; with --random, a number of layers")
    parser.add_argument("modes", nargs="+", choices=["float32", "float16", "dynamic", "int4"])
    parser.add_argument("--random", action="store_true")
    parser.add_argument("--keep", type=Path, help="a folder for the files")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = random_model(Path(folder), int(args.source)) if args.random else args.source
        for mode in args.modes:
            path = Path(args.keep or folder, f"{mode}.eflow")
            seconds, peak = convert(source, path, mode)
            figures = (
                f"{path.stat().st_size / 1e6:.1f} MB, {seconds:.0f} s, peak {peak / 1e6:.0f} MB"
            )
            loss = "" if args.random else f", perplexity {perplexity(path):.3f}"
            print(f"{mode}: {figures}{loss}", flush=True)


if __name__ == "__main__":
    main()
