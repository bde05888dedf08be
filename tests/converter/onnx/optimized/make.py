"""Writes the tiny models beside it, as ONNX Runtime's transformers optimizer saves them.

It needs torch, transformers and onnxruntime.
"""

import tempfile
from pathlib import Path

import torch
import transformers
from onnxruntime.transformers.optimizer import optimize_model

SIZES = {
    "vocab_size": 11,
    "hidden_size": 8,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "max_position_embeddings": 8,
    "initializer_range": 0.5,
    "attn_implementation": "eager",
}
# For each file, the optimizer's model type and the configuration.
MODELS = {
    "bert": ("bert", transformers.BertConfig(intermediate_size=16, **SIZES)),
    "gpt2": ("gpt2", transformers.GPT2Config(use_cache=False, **SIZES)),
}


class Encoder(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        self.model = transformers.AutoModel.from_config(config)

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def write(name, model_type, config):
    torch.manual_seed(0)
    inputs = ["input_ids", "attention_mask"]
    example = torch.ones(2, 5, dtype=torch.int64), torch.tensor([[1] * 5, [1, 1, 1, 0, 0]])
    with tempfile.TemporaryDirectory() as folder:
        exported = f"{folder}/exported.onnx"
        torch.onnx.export(
            Encoder(config).eval(),
            example,
            exported,
            input_names=inputs,
            output_names=["hidden"],
            dynamic_axes={name: {0: "batch", 1: "length"} for name in (*inputs, "hidden")},
            opset_version=17,
            dynamo=False,
        )
        optimized = optimize_model(exported, model_type, num_heads=2, hidden_size=8)
    optimized.save_model_to_file(str(Path(__file__).with_name(f"{name}.onnx")))


if __name__ == "__main__":
    for name, (model_type, config) in MODELS.items():
        write(name, model_type, config)
