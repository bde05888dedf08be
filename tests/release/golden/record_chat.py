"""Writes a language model, a saved conversation, and what every later release must make of them.

    PYTHONPATH=tests python tests/release/golden/record_chat.py tests/release/golden/VERSION-text

The tokens come from the `tokenizers` package. The replies and scores are the runtime's own.
"""

import hashlib
import json
import sys
import tempfile
from pathlib import Path

import edgeflow as ef
from support.language_models import write_language_model
from support.trained_tokenizers import strings, trained_tokenizer

MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Héllo 中文"}]
OPTIONS = [
    {"max_tokens": 24},
    {"max_tokens": 24, "temperature": 0.8, "seed": 7},
    {"max_tokens": 24, "temperature": 1.2, "top_k": 40, "top_p": 0.9, "min_p": 0.05, "seed": 2**40},
    {"max_tokens": 24, "repetition_penalty": 1.3},
]


def main(folder):
    folder.mkdir()
    tokenizer = trained_tokenizer("qwen")
    with tempfile.TemporaryDirectory() as scratch:
        sizes = {"vocab_size": tokenizer.get_vocab_size(), "hidden_size": 32}
        end = tokenizer.token_to_id("<|im_end|>")
        source = write_language_model(Path(scratch), **sizes, eos_token_id=end)
        tokenizer.save(str(source / "tokenizer.json"))
        ef.convert(source, folder / "chat.eflow", quantize="float16")
    generator = ef.Generator(folder / "chat.eflow")
    record = {
        "tokens": {text: tokenizer.encode(text).ids for text in strings(30)},
        "messages": MESSAGES,
        "replies": [
            {"options": x, "text": "".join(generator.chat(MESSAGES, **x))} for x in OPTIONS
        ],
    }
    (folder / "chat.state").write_bytes(generator.save_state())
    record["scores_after_token_5"] = hashlib.sha256(generator.feed([5])).hexdigest()
    (folder / "chat.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
