"""Records what transformers computes, so that the tests need no PyTorch.

    PYTHONPATH=tests python tests/converter/language/record.py

It needs torch and transformers, and downloads SmolLM2-135M-Instruct and GPT-2.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from transformers import AutoModelForCausalLM, AutoTokenizer

from support.language_models import CONFIGS, VOCABULARY, write_language_model

RECORDED = Path(__file__).with_name("recorded")
PUBLISHED = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
PROMPT = "The old bridge over the river was built in"
# Scores are kept after so many tokens: within a window, just past it, and far past it.
LENGTHS = [1, 9, 10, 100]


def load(source):
    model, found = AutoModelForCausalLM.from_pretrained(
        source, dtype=torch.float32, attn_implementation="eager", output_loading_info=True
    )
    assert not found["missing_keys"] and not found["unexpected_keys"], found
    return model


def record_tiny_models():
    """Also each config as transformers itself writes it."""
    tokens = np.random.default_rng(0).integers(VOCABULARY, size=LENGTHS[-1], dtype=np.int32)
    scores, configs = {}, {}
    with tempfile.TemporaryDirectory() as parent:
        for name in CONFIGS:
            folder = write_language_model(Path(parent), name)
            model = load(folder)
            scores[name] = (
                model(torch.tensor(tokens)[None]).logits[0].numpy()[np.array(LENGTHS) - 1]
            )
            model.config.save_pretrained(folder)
            configs[name] = json.loads((folder / "config.json").read_text())
    np.savez(RECORDED / "scores.npz", tokens=tokens, lengths=LENGTHS, **scores)
    write_lines(RECORDED / "configs.json", configs)


def record_greedy_tokens():
    records = {}
    for repository in PUBLISHED:
        prompt = AutoTokenizer.from_pretrained(repository)(PROMPT).input_ids
        model, cache, fed, written = load(repository), None, prompt, []
        for _ in range(64):
            result = model(torch.tensor([fed]), past_key_values=cache, use_cache=True)
            cache, fed = result.past_key_values, [int(result.logits[0, -1].argmax())]
            written += fed
        records[repository] = {"text": PROMPT, "prompt": prompt, "written": written}
    write_lines(RECORDED / "greedy.json", records)


def write_lines(path, entries):
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with torch.no_grad():
        record_tiny_models()
        record_greedy_tokens()
    print(f"recorded with transformers {transformers.__version__}")
