"""Tiny random language models as transformers saves them, made without it.

    folder = write_language_model(tmp_path, "llama")
    ef.convert(folder, tmp_path / "model.eflow")

Their tokens are the 256 bytes, then <|endoftext|>, <|im_start|> and <|im_end|>.
"""

import json
import zlib

import numpy as np
from safetensors.numpy import save_file

VOCABULARY = 272
_SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
_TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
_TOKENS = {"vocab_size": VOCABULARY, "bos_token_id": 256, "eos_token_id": 258}
_SIZES = _TOKENS | {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "pad_token_id": 256,
}
_LLAMA = _SIZES | {"model_type": "llama", "tie_word_embeddings": True}
_GEMMA = _SIZES | {"head_dim": 32, "query_pre_attn_scalar": 24, "sliding_window": 9}
_GPT2 = _TOKENS | {"model_type": "gpt2", "n_embd": 64, "n_head": 4, "n_layer": 2}
_GEMMA3_IN_VERSION_5 = _GEMMA | {
    "model_type": "gemma3_text",
    "layer_types": ["full_attention", "sliding_attention"],
    "rope_parameters": {
        "full_attention": {"rope_type": "linear", "factor": 4.0, "rope_theta": 3e4},
        "sliding_attention": {"rope_type": "default", "rope_theta": 200.0},
    },
}

CONFIGS = {
    "llama": _LLAMA | {"rope_theta": 1e5, "rms_norm_eps": 1e-2},
    "llama with biases": _LLAMA
    | {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": False, "head_dim": 24},
    "llama linear": _LLAMA | {"rope_scaling": {"type": "linear", "factor": 3.0}},
    "llama dynamic": _LLAMA | {"rope_scaling": {"type": "dynamic", "factor": 3.0}},
    "llama3": _LLAMA
    | {
        "rope_parameters": {
            "rope_type": "llama3",
            "rope_theta": 500.0,
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        }
    },
    "smollm3": _SIZES
    | {
        "model_type": "smollm3",
        "no_rope_layer_interval": 2,
        "use_sliding_window": True,
        "sliding_window": 9,
    },
    "mistral": _SIZES | {"model_type": "mistral", "sliding_window": 9},
    "qwen2": _SIZES
    | {
        "model_type": "qwen2",
        "use_sliding_window": True,
        "sliding_window": 9,
        "max_window_layers": 1,
    },
    "qwen2 with its window off": _SIZES
    | {"model_type": "qwen2", "sliding_window": 9, "max_window_layers": 0},
    "qwen3 yarn": _SIZES
    | {
        "model_type": "qwen3",
        "head_dim": 32,
        "rope_scaling": {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 128},
    },
    "gemma2": _GEMMA
    | {"model_type": "gemma2", "attn_logit_softcapping": 1.5, "final_logit_softcapping": 4.0},
    "gemma3": _GEMMA
    | {
        "model_type": "gemma3_text",
        "sliding_window_pattern": 2,
        "rope_local_base_freq": 100.0,
        "rope_scaling": {"rope_type": "linear", "factor": 8.0},
    },
    "gemma3 in version 5": _GEMMA3_IN_VERSION_5,
    "phi3": _SIZES | {"model_type": "phi3", "sliding_window": 9},
    "phi3 longrope": _SIZES
    | {
        "model_type": "phi3",
        "partial_rotary_factor": 0.5,
        "original_max_position_embeddings": 128,
        "rope_scaling": {
            "type": "longrope",
            "short_factor": [1.0, 1.5, 2.0, 3.0],
            "long_factor": [2.0, 4.0, 8.0, 16.0],
        },
    },
    "gpt2": _GPT2 | {"n_positions": 512},
    "gpt2 scaled by layer": _GPT2
    | {"n_positions": 128, "n_inner": 80, "scale_attn_by_inverse_layer_idx": True},
}


def _gpt2_shapes(config):
    width = config["n_embd"]
    inner = config.get("n_inner", 4 * width)
    weights = {"ln_f": (width,)}
    for index in range(config["n_layer"]):
        layer = {"ln_1": (width,), "attn.c_attn": (width, 3 * width), "attn.c_proj": (width, width)}
        layer |= {"ln_2": (width,), "mlp.c_fc": (width, inner), "mlp.c_proj": (inner, width)}
        weights |= {f"h.{index}.{name}": shape for name, shape in layer.items()}
    return {
        "wte.weight": (config["vocab_size"], width),
        "wpe.weight": (config["n_positions"], width),
        **{f"{name}.weight": shape for name, shape in weights.items()},
        **{f"{name}.bias": shape[-1:] for name, shape in weights.items()},
    }


def _layer_shapes(config):
    family, width, inner = config["model_type"], config["hidden_size"], config["intermediate_size"]
    head = config.get("head_dim", width // config["num_attention_heads"])
    queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
    attention = {"q_proj": (queries, width), "k_proj": (keys, width), "v_proj": (keys, width)}
    mlp = {"gate_proj": (inner, width), "up_proj": (inner, width)}
    if family == "phi3":
        attention = {"qkv_proj": (queries + 2 * keys, width)}
        mlp = {"gate_up_proj": (2 * inner, width)}
    biased = [f"self_attn.{name}" for name in attention] if family == "qwen2" else []
    attention["o_proj"], mlp["down_proj"] = (width, queries), (width, inner)
    biased += [f"self_attn.{name}" for name in attention if config.get("attention_bias")]
    biased += [f"mlp.{name}" for name in mlp if config.get("mlp_bias")]
    if family in ("qwen3", "gemma3_text"):
        attention |= {"q_norm": (head,), "k_norm": (head,)}
    norms = ["input", "post_attention"]
    norms += ["pre_feedforward", "post_feedforward"] if family.startswith("gemma") else []
    weights = {f"self_attn.{name}": shape for name, shape in attention.items()}
    weights |= {f"mlp.{name}": shape for name, shape in mlp.items()}
    weights |= {f"{name}_layernorm": (width,) for name in norms}
    biases = {f"{name}.bias": weights[name][:1] for name in biased}
    return {f"{name}.weight": shape for name, shape in weights.items()} | biases


def tensor_shapes(config):
    if config["model_type"] == "gpt2":
        return _gpt2_shapes(config)
    table = (config["vocab_size"], config["hidden_size"])
    shapes = {"model.embed_tokens.weight": table, "model.norm.weight": table[1:]}
    if not config.get("tie_word_embeddings", config["model_type"].startswith(("gemma", "smollm"))):
        shapes["lm_head.weight"] = table
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{index}.{k}": v for k, v in _layer_shapes(config).items()}
    return shapes


def random_tensor(name, shape):
    """Large enough that each part matters to the scores. The name is the seed."""
    noise = np.random.default_rng(zlib.crc32(name.encode())).random(shape, np.float32) * 2 - 1
    if len(shape) == 2:
        return noise * np.float32(2 / np.sqrt(shape[1]))
    return noise * np.float32(0.4) + np.float32(name.endswith("weight"))


def random_tensors(config):
    return {name: random_tensor(name, shape) for name, shape in tensor_shapes(config).items()}


def _byte_spellings():
    """Byte-level BPE writes each byte as a character that can be seen."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    return [chr(byte if byte in visible else 256 + hidden.index(byte)) for byte in range(256)]


def write_tokenizer(folder):
    bytes_step = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": 256 + index, "content": text, "special": True, **flags}
            for index, text in enumerate(_SPECIAL_TOKENS)
        ],
        "pre_tokenizer": bytes_step | {"use_regex": True},
        "decoder": bytes_step | {"use_regex": True},
        "model": {
            "type": "BPE",
            "vocab": {text: index for index, text in enumerate(_byte_spellings())},
            "merges": [],
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    settings = {"eos_token": "<|im_end|>", "chat_template": _TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def write_language_model(parent, name="llama", *, tensors=None, shards=1, **changes):
    """Gives its folder, which is new within `parent`. `changes` are to the config's entries."""
    config, folder = CONFIGS[name] | changes, parent / name.replace(" ", "-")
    tensors = random_tensors(config) if tensors is None else tensors
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    write_tokenizer(folder)
    if shards == 1:
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        return folder
    files = [f"model-{index + 1:05}-of-{shards:05}.safetensors" for index in range(shards)]
    places = {tensor: files[index % shards] for index, tensor in enumerate(tensors)}
    for file in files:
        own = {tensor: array for tensor, array in tensors.items() if places[tensor] == file}
        save_file(own, folder / file, {"format": "pt"})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return folder
