"""Writes pipelines that answer with their ids, and the ids that every later release must give.

    PYTHONPATH=tests python tests/release/golden/record_encoders.py tests/release/golden/VERSION-ids

The ids come from the `tokenizers` package.
"""

import json
import sys
from pathlib import Path

from tokenizers import Tokenizer

from edgeflow_converter.pipelines.text import TextSteps
from support.text_pipelines import echo, encoder_tokenizer, pipeline_file
from support.trained_tokenizers import strings

# Between them they have each algorithm and step of version 2 of the text tables.
SHAPES = {"bert": "right", "xlm-roberta": "left", "words": "right"}
PREFIX, MAX_LENGTH = "The ", 16


def main(folder):
    folder.mkdir()
    record = {}
    for shape, side in SHAPES.items():
        source = encoder_tokenizer(shape, size=400).to_str()
        steps = TextSteps(source, MAX_LENGTH, side, PREFIX)
        (folder / f"{shape}.eflow").write_bytes(pipeline_file(echo(), steps))
        tokenizer = Tokenizer.from_str(source)
        tokenizer.enable_truncation(MAX_LENGTH, direction=side)
        record[shape] = {text: tokenizer.encode(PREFIX + text).ids for text in strings(30, seed=1)}
    (folder / "ids.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
