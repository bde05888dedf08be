"""A decoder's sizes and switches, from its config."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from edgeflow_converter.importers.language.config import Config, read_json
from edgeflow_converter.importers.language.decoder import Attention, FeedForward
from edgeflow_converter.importers.language.families import FAMILIES, Family, Windows
from edgeflow_converter.importers.language.rotary import read_frequencies
from edgeflow_converter.primitives import Activation

ACTIVATIONS = {
    "gelu": Activation.GELU,
    "gelu_fast": Activation.GELU_TANH,
    "gelu_new": Activation.GELU_TANH,
    "gelu_pytorch_tanh": Activation.GELU_TANH,
    "silu": Activation.SWISH,
    "swish": Activation.SWISH,
}
# Switches that published configs have, in the one position that is implemented.
_FIXED = {
    "add_cross_attention": False,
    "is_causal": True,
    "is_encoder_decoder": False,
    "lm_head_bias": False,
    "pruned_heads": {},
    "rope_interleaved": False,
    "tie_encoder_decoder": False,
    "use_bidirectional_attention": False,
    "use_mrope": False,
}
_OF_IMAGES = (
    "boi_token_index", "eoi_token_index", "image_token_index", "mm_tokens_per_image",
    "vision_config",
)  # fmt: skip
_MOST_LAYERS = 1024
_LARGEST_HEAD = 4096


@dataclass(frozen=True)
class Architecture:
    family: Family
    vocabulary_size: int
    hidden_size: int
    inner_size: int
    # One for each layer, still without its norms.
    attentions: tuple[Attention, ...]
    feed_forward: FeedForward
    qkv_bias: bool
    attention_output_bias: bool
    feed_forward_bias: bool
    epsilon: float
    tied: bool
    score_cap: float
    longest_context: int
    stop_tokens: tuple[int, ...]


def read_architecture(path: Path) -> Architecture:
    """`path` is that of config.json."""
    whole = config = Config(read_json(path))
    model_type = whole.choice("model_type", FAMILIES)
    family = FAMILIES[model_type]
    if whole.has("quantization_config"):
        whole.refuse("quantization_config", "convert the model that was not quantized yet")
    if model_type == "gemma3":
        config = whole.section("text_config")
        config.require("model_type", "gemma3_text")
        config.require("final_logit_softcapping", None)  # which the model that sees leaves out
        whole.require("tie_word_embeddings", True)
        whole.ignore(*_OF_IMAGES)
    config.defaults = family.defaults
    config.ignore(*family.unused)
    for key, position in _FIXED.items():
        config.require(key, position)
    architecture = _architecture(config, family, _stop_tokens(whole))
    whole.require_all_read()
    return architecture


def _architecture(config: Config, family: Family, stop_tokens: tuple[int, ...]) -> Architecture:
    hidden_size = config.count(family.key("hidden_size"))
    usual_inner_size = None if family.gated else 4 * hidden_size
    activation = ACTIVATIONS[config.choice(family.key("hidden_act"), ACTIVATIONS)]
    attentions = _attentions(config, family, hidden_size)
    contexts = [each.frequencies.longest_context for each in attentions if each.frequencies]

    def has_bias(switch: bool | str) -> bool:
        return config.flag(switch) if isinstance(switch, str) else switch

    architecture = Architecture(
        family=family,
        vocabulary_size=config.count("vocab_size"),
        hidden_size=hidden_size,
        inner_size=config.count(family.key("intermediate_size"), usual_inner_size),
        attentions=attentions,
        feed_forward=FeedForward(activation, family.gated),
        qkv_bias=has_bias(family.qkv_bias),
        attention_output_bias=has_bias(family.attention_output_bias),
        feed_forward_bias=has_bias(family.feed_forward_bias),
        epsilon=config.number(family.key("rms_norm_eps")),
        tied=config.flag("tie_word_embeddings"),
        score_cap=_cap(config, family, "final_logit_softcapping"),
        longest_context=min(contexts, default=config.count(family.key("max_position_embeddings"))),
        stop_tokens=stop_tokens,
    )
    config.require("attention_bias", architecture.qkv_bias)
    config.require("mlp_bias", architecture.feed_forward_bias)
    return architecture


def _stop_tokens(config: Config) -> tuple[int, ...]:
    given = config.get("eos_token_id", [])
    tokens = [given] if isinstance(given, int) else given
    if not isinstance(tokens, list) or not all(isinstance(token, int) for token in tokens):
        config.refuse("eos_token_id", "it must be a token's id, or a list of them")
    return tuple(tokens)


def _cap(config: Config, family: Family, key: str) -> float:
    return config.number(key) if family.knows(key) and config.has(key) else 0.0


def _attentions(config: Config, family: Family, hidden_size: int) -> tuple[Attention, ...]:
    layers = config.count(family.key("num_hidden_layers"))
    if layers > _MOST_LAYERS:
        config.refuse(family.key("num_hidden_layers"), f"at most {_MOST_LAYERS} are supported")
    heads = config.count(family.key("num_attention_heads"))
    shared_heads = config.count("num_key_value_heads", heads)
    if heads % shared_heads:
        config.refuse("num_key_value_heads", f"it must divide the {heads} heads")
    head_size = config.count("head_dim", hidden_size // heads)
    if head_size > _LARGEST_HEAD:
        config.refuse("head_dim", f"a head may have at most {_LARGEST_HEAD} features")

    rotates = _rotating_layers(config, family, layers)
    of_full, of_window = (
        (None, None) if family.names.positions else read_frequencies(config, family, head_size)
    )
    return tuple(
        Attention(
            heads,
            shared_heads,
            head_size,
            scale=_score_scale(config, family, head_size, index),
            cap=_cap(config, family, "attn_logit_softcapping"),
            window=window,
            frequencies=(of_window if window else of_full) if rotates[index] else None,
        )
        for index, window in enumerate(_windows(config, family, rotates))
    )


def _score_scale(config: Config, family: Family, head_size: int, layer_index: int) -> float:
    if family.knows("query_pre_attn_scalar"):
        return float(config.number("query_pre_attn_scalar") ** -0.5)
    scale = float(head_size**-0.5)
    if family.knows("scale_attn_weights"):
        scale = scale if config.flag("scale_attn_weights") else 1.0
        scale /= layer_index + 1 if config.flag("scale_attn_by_inverse_layer_idx") else 1
    return scale


def _for_each_layer(config: Config, key: str, layers: int, no: object, yes: object) -> list[bool]:
    values = config.get(key)
    if not (
        isinstance(values, list) and len(values) >= layers and all(x in (no, yes) for x in values)
    ):
        config.refuse(key, f"it must list {no} or {yes} for each of the {layers} layers")
    return [value == yes for value in values[:layers]]


def _rotating_layers(config: Config, family: Family, layers: int) -> list[bool]:
    if not family.knows("no_rope_layer_interval"):
        return [True] * layers
    interval = config.count("no_rope_layer_interval")
    if config.has("no_rope_layers"):  # despite its name, 1 stands for a layer that rotates
        return _for_each_layer(config, "no_rope_layers", layers, 0, 1)
    return [(index + 1) % interval != 0 for index in range(layers)]


def _windows(config: Config, family: Family, rotates: list[bool]) -> list[int]:
    """For each layer, how many tokens it sees, or 0 for all."""
    layers = len(rotates)
    if family.windows is Windows.NONE:
        return [0] * layers
    window = config.count("sliding_window", 0, least=0)
    if family.windows is Windows.ALL:
        return [window] * layers
    if family.windows is Windows.PATTERN:
        period = config.count("sliding_window_pattern")
        slides = [(index + 1) % period != 0 for index in range(layers)]
    else:
        window = window if config.flag("use_sliding_window") else 0
        if family.windows is Windows.LATER:
            first = config.count("max_window_layers", least=0)
            slides = [index >= first for index in range(layers)]
        else:
            slides = [not each for each in rotates]
    if config.has("layer_types"):
        kinds = "full_attention", "sliding_attention"
        slides = _for_each_layer(config, "layer_types", layers, *kinds)
        if any(slides) and not window:
            config.refuse("layer_types", "a sliding layer needs a sliding_window that is in use")
    return [window if each else 0 for each in slides]
