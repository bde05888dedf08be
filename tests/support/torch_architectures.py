"""Tiny architectures of transformers and timm with random weights, and a check of each."""

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

import edgeflow as ef

TOLERANCE = 3e-4
_ENCODER = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}
_TEXT = _ENCODER | {"vocab_size": 99, "pad_token_id": 0}
_DECODER = _TEXT | {"num_key_value_heads": 2, "head_dim": 8, "use_cache": False}
_BOTH = {
    "vocab_size": 99,
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48,
    "use_cache": False,
    "pad_token_id": 0,
}
_VISION = _ENCODER | {"image_size": 32, "patch_size": 8}
_SOUND = _ENCODER | {
    "conv_dim": (8, 8),
    "conv_stride": (4, 2),
    "conv_kernel": (8, 3),
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}
_T5 = {
    "vocab_size": 99,
    "d_model": 32,
    "d_kv": 8,
    "d_ff": 48,
    "num_layers": 1,
    "num_heads": 4,
    "use_cache": False,
}
_GPT = {"vocab_size": 99, "n_embd": 32, "n_layer": 1, "n_head": 4, "use_cache": False}


def _text(batch, length):
    mask = torch.ones(batch, length, dtype=torch.long)
    mask[-1, -2:] = 0
    return {"input_ids": torch.randint(3, 99, (batch, length)), "attention_mask": mask}


def _translation(batch, length):
    return _text(batch, length) | {"decoder_input_ids": torch.randint(3, 99, (batch, length))}


def _image(batch, _):
    return {"pixel_values": torch.randn(batch, 3, 32, 32)}


def _sound(batch, length):
    return {"input_values": torch.randn(batch, 40 * length)}


def _mel(batch, length):
    return {
        "input_features": torch.randn(batch, 8, 20),
        "decoder_input_ids": torch.randint(3, 99, (batch, length)),
    }


def _each(names, inputs, config):
    return dict.fromkeys(names.split(), (inputs, config))


# For each model type of transformers, its inputs and its configuration.
TRANSFORMERS = {
    **_each(
        "bert roberta xlm-roberta albert electra mpnet deberta deberta-v2 mobilebert "
        "roformer ernie convbert",
        _text,
        _TEXT,
    ),
    **_each(
        "llama mistral qwen2 qwen3 gemma gemma2 gemma3_text phi phi3 olmo2 "
        "starcoder2 cohere granite",
        _text,
        _DECODER,
    ),
    **_each("gpt_neox opt bloom falcon", _text, _TEXT | {"use_cache": False}),
    **_each("gpt2 gpt_bigcode", _text, _GPT),
    **_each("bart mbart marian pegasus m2m_100", _translation, _BOTH),
    **_each("t5 mt5", _translation, _T5),
    **_each("vit deit beit dinov2 clip_vision_model siglip_vision_model", _image, _VISION),
    **_each("wav2vec2 hubert wavlm", _sound, _SOUND),
    "clip_text_model": (_text, _TEXT | {"eos_token_id": 2}),
    "convnext": (_image, {"num_stages": 2, "hidden_sizes": [8, 16], "depths": [1, 1]}),
    "convnextv2": (_image, {"num_stages": 2, "hidden_sizes": [8, 16], "depths": [1, 1]}),
    "distilbert": (
        _text,
        {"vocab_size": 99, "dim": 32, "n_layers": 1, "n_heads": 4, "hidden_dim": 48},
    ),
    "mixtral": (_text, _DECODER | {"num_local_experts": 3}),
    "mobilenet_v1": (_image, {"depth_multiplier": 0.25, "initializer_range": 0.3}),
    "modernbert": (_text, _TEXT | {"num_hidden_layers": 2, "local_attention": 4}),
    "poolformer": (_image, {"hidden_sizes": [8] * 4, "depths": [1] * 4}),
    "regnet": (
        _image,
        {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1], "groups_width": 4},
    ),
    "resnet": (_image, {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}),
    "segformer": (
        _image,
        {"hidden_sizes": [8] * 4, "depths": [1] * 4, "num_attention_heads": [2] * 4},
    ),
    "swin": (
        _image,
        {"image_size": 32, "embed_dim": 8, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4},
    ),
    "whisper": (_mel, _BOTH | {"num_mel_bins": 8, "max_source_positions": 10}),
    "yolos": (_image, _VISION | {"image_size": [48, 48], "num_detection_tokens": 3}),
}
# For each model of timm, what makes it small.
TIMM = {
    **{
        f"test_{name}": {}
        for name in (
            "byobnet",
            "efficientnet",
            "efficientnet_gn",
            "efficientnet_evos",
            "mambaout",
            "nfnet",
            "resnet",
        )
    },
    "eva02_tiny_patch14_224": {"img_size": 64, "patch_size": 16, "depth": 1},
    "mixer_s16_224": {"img_size": 64},
    "mobilenetv3_small_050": {},
    "pit_ti_224": {"img_size": 64, "depth": [1, 1, 1]},
    "vit_tiny_patch16_224": {"img_size": 64, "depth": 1},
    "xcit_nano_12_p16_224": {"depth": 1},
}


def build(name):
    """The module, and a function from a batch and a length to its inputs."""
    torch.manual_seed(0)
    if name in TIMM:
        import timm

        module = timm.create_model(name, num_classes=10, **TIMM[name])
        return module.eval(), lambda batch, _: {"x": torch.randn(batch, 3, 64, 64)}
    import transformers

    inputs, config = TRANSFORMERS[name]
    return transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(name, **config)
    ).eval(), inputs


def largest_error(name, path):
    """Relative to each output's largest value, at batches and lengths other than the example's."""
    module, inputs = build(name)
    example = inputs(2, 9)
    shapes = {
        key: ["batch", "length"] if x.ndim == 2 else ["batch", *x.shape[1:]]
        for key, x in example.items()
    }
    ef.convert(module, path, example=example, input_shapes=shapes)
    interpreter, errors = ef.Interpreter(path), []
    for feeds in inputs(1, 14), inputs(3, 6):
        with torch.no_grad():
            expected = [y.numpy() for y in tree_leaves(module(**feeds))]
        outputs = interpreter.run({key: x.numpy() for key, x in feeds.items()})
        for ours, theirs in zip(outputs.values(), expected, strict=True):
            assert ours.shape == theirs.shape
            errors.append(np.abs(ours - theirs).max() / np.abs(theirs).max())
    return np.max(errors)
