"""What a pipeline's tokenizer takes to compile, to load and to run, against `tokenizers`.

    python benchmarks/tokenizing.py google-bert/bert-base-uncased FacebookAI/xlm-roberta-base

The network only hands on its ids. The prose is the Python language reference, as one text. The long
word is a million letters, and shows that the time does not grow with the square of a word's length.
"""

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from typing import TypeVar

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from edgeflow_converter.pipelines.text import TextSteps
from edgeflow_runtime import Pipeline

Result = TypeVar("Result")
TEXTS = {"prose": "\n".join(topics.values()), "long word": "abcde" * 200_000}


def timed(function: Callable[..., Result], *arguments: object) -> tuple[Result, float]:
    started = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - started


def main(names: list[str]) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.text_pipelines import echo, pipeline_file

    warnings.filterwarnings("ignore", "the text is too long")
    for name in names:
        source = Path(hf_hub_download(name, "tokenizer.json")).read_text(encoding="utf-8")
        file, compiling = timed(pipeline_file, echo(), TextSteps(source, 512))
        pipeline, loading = timed(Pipeline, file, 1)
        peer, peer_loading = timed(Tokenizer.from_str, source)
        peer.no_padding()
        peer.no_truncation()
        print(f"{name}: {len(file) / 1e6:.1f} MB, compiled in {compiling:.1f} s")
        print(f"  loading: {loading * 1e3:.1f} ms, {peer_loading / loading:.0f}x as fast")
        for kind, text in TEXTS.items():
            ours, theirs = (
                min(timed(f, text)[1] for _ in range(3)) for f in (pipeline, peer.encode)
            )
            print(f"  {kind}: {len(text) / ours / 1e6:.1f} M characters/s, {theirs / ours:.1f}x")


if __name__ == "__main__":
    main(sys.argv[1:])
