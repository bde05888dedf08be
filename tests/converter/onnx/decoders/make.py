"""Writes tiny decoders with random weights, as their real exporters do.

python make.py optimum      with optimum-onnx 0.1.0 and transformers 4.57
python make.py genai        with onnxruntime-genai 0.18.0 and transformers 5
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import tokenizers
import torch
import transformers

HERE = Path(__file__).parent
COMMON = {"vocab_size": 32, "initializer_range": 0.2}


def llama(attention="sdpa"):
    config = transformers.LlamaConfig(
        hidden_size=16,
        intermediate_size=8,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=16,
        max_position_embeddings=96,
        attn_implementation=attention,
        **COMMON,
    )
    return transformers.LlamaForCausalLM(config).eval()


def gpt2():
    config = transformers.GPT2Config(
        n_embd=16, n_inner=8, n_layer=2, n_head=2, n_positions=96, **COMMON
    )
    return transformers.GPT2LMHeadModel(config).eval()


def with_optimum(model, folder):
    from optimum.exporters.onnx import onnx_export_from_model

    onnx_export_from_model(model, folder, task="text-generation-with-past", do_validation=False)


def with_genai(model, folder):
    source = str(folder / "source")
    model.save_pretrained(source)
    # The builder copies the tokenizer, so there must be one.
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"a": 0}, "a"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(source)
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", "fp32", "-e", "cpu"]
    subprocess.run([*builder, "-i", source, "-o", folder, "-c", folder / "cache"], check=True)


def main(exporter):
    torch.manual_seed(0)
    export, models = with_genai, {"llama": llama()}
    if exporter == "optimum":
        export = with_optimum
        models |= {"llama_eager": llama("eager"), "llama_float16": llama().half(), "gpt2": gpt2()}
    for name, model in models.items():
        with tempfile.TemporaryDirectory() as folder:
            export(model, Path(folder))
            onnx.save(onnx.load(Path(folder) / "model.onnx"), HERE / f"{exporter}_{name}.onnx")


if __name__ == "__main__":
    main(sys.argv[1])
