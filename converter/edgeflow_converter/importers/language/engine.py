"""transformers, as the reference for a language model."""

from __future__ import annotations

import os

import numpy as np

from edgeflow_converter.importers.engine import Arrays, Engine

# The name of the scores that follow each of the tokens, among the engine's intermediates.
ALL_SCORES = "all_scores"


def transformers_engine(folder: str | os.PathLike[str]) -> Engine:
    """In float32, and never with code from the model's folder."""
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(
        os.fspath(folder),
        attn_implementation="eager",  # the others leave out soft caps
        dtype=torch.float32,
        local_files_only=True,
        trust_remote_code=False,
        use_safetensors=True,
    )
    history: list[int] = []

    def intermediates(signature: str, feeds: Arrays) -> Arrays:
        with torch.no_grad():
            scores = model(torch.tensor([list(map(int, feeds["tokens"]))])).logits[0].numpy()
        return {"scores": scores[-1], ALL_SCORES: scores}

    def run(signature: str, feeds: Arrays) -> Arrays:
        history.extend(feeds["tokens"])
        return {"scores": intermediates(signature, {"tokens": np.array(history)})["scores"]}

    return Engine("transformers", run, intermediates, history.clear)
