"""What sets each family of decoders apart. The defaults are those of transformers' configs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto


class Windows(Enum):
    """Which layers see only the last `sliding_window` tokens, unless `layer_types` says."""

    NONE = auto()
    ALL = auto()
    # All but each `sliding_window_pattern`-th.
    PATTERN = auto()
    # With `use_sliding_window`, those from `max_window_layers` on.
    LATER = auto()
    # With `use_sliding_window`, those that have no rotary positions.
    UNROTATED = auto()


@dataclass(frozen=True)
class TensorNames:
    """Those after `layers` lie within a layer. Several names are joined into one product."""

    embedding: str = "embed_tokens"
    positions: str | None = None
    final_norm: str = "norm"
    layers: str = "layers"
    attention_norm: str = "input_layernorm"
    qkv: tuple[str, ...] = ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")
    query_and_key_norms: tuple[str, ...] = ()
    attention_output: str = "self_attn.o_proj"
    norm_after_attention: str | None = None
    feed_forward_norm: str = "post_attention_layernorm"
    gate_and_up: tuple[str, ...] = ("mlp.gate_proj", "mlp.up_proj")
    down: str = "mlp.down_proj"
    norm_after_feed_forward: str | None = None


@dataclass(frozen=True)
class Family:
    """The fields' own defaults describe Llama."""

    defaults: Mapping[str, object]
    names: TensorNames = TensorNames()
    # The family's own words for Llama's keys.
    spellings: Mapping[str, str] = field(default_factory=dict)
    # Keys that its published configs have, and that its model does not read.
    unused: tuple[str, ...] = ()
    windows: Windows = Windows.NONE
    # For each of a layer's products: whether it has a bias, or the config's key that says so.
    qkv_bias: bool | str = False
    attention_output_bias: bool | str = False
    feed_forward_bias: bool | str = False
    gated: bool = True
    # Layer normalization with a bias, instead of RMS normalization.
    centered_norms: bool = False
    # Added to each norm's stored gain.
    gain_offset: float = 0.0
    # Whether embeddings are multiplied by the root of their width.
    scaled_embedding: bool = False
    # Whether a product's weights are stored as [inputs, outputs].
    inputs_first: bool = False
    partial_rotary: bool = False
    rope_aliases: Mapping[str, str] = field(default_factory=dict)

    def key(self, in_llama: str) -> str:
        return self.spellings.get(in_llama, in_llama)

    def knows(self, key: str) -> bool:
        """Some keys count only in the families that have a default for them."""
        return key in self.defaults


_COMMON = {"hidden_act": "silu", "rms_norm_eps": 1e-6, "rope_theta": 1e4}
_HEAD_NORMS = ("self_attn.q_norm", "self_attn.k_norm")

_LLAMA = Family(
    {**_COMMON, "max_position_embeddings": 2048},
    qkv_bias="attention_bias",
    attention_output_bias="attention_bias",
    feed_forward_bias="mlp_bias",
)
_SMOLLM3 = replace(
    _LLAMA,
    defaults={
        **_COMMON,
        "max_position_embeddings": 32768,
        "no_rope_layer_interval": 4,
        "num_key_value_heads": 4,
        "rope_theta": 2e6,
        "tie_word_embeddings": True,
    },
    unused=("max_window_layers",),
    windows=Windows.UNROTATED,
)
_MISTRAL = Family(
    {
        **_COMMON,
        "max_position_embeddings": 131072,
        "num_key_value_heads": 8,
        "sliding_window": 4096,
    },
    windows=Windows.ALL,
)
_QWEN2 = Family(
    {
        **_COMMON,
        "max_position_embeddings": 32768,
        "max_window_layers": 28,
        "num_key_value_heads": 32,
        "sliding_window": 4096,
    },
    windows=Windows.LATER,
    qkv_bias=True,
)
_QWEN3 = replace(
    _QWEN2,
    defaults={**_QWEN2.defaults, "head_dim": 128},
    names=TensorNames(query_and_key_norms=_HEAD_NORMS),
    qkv_bias="attention_bias",
    attention_output_bias="attention_bias",
)
_GEMMA = {
    "final_logit_softcapping": None,
    "head_dim": 256,
    "hidden_activation": "gelu_pytorch_tanh",
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "query_pre_attn_scalar": 256,
    "rms_norm_eps": 1e-6,
    "sliding_window": 4096,
    "tie_word_embeddings": True,
}
_GEMMA2 = Family(
    {
        **_GEMMA,
        "attn_logit_softcapping": 50.0,
        "final_logit_softcapping": 30.0,
        "max_position_embeddings": 8192,
        "rope_theta": 1e4,
        "sliding_window_pattern": 2,
    },
    names=TensorNames(
        norm_after_attention="post_attention_layernorm",
        feed_forward_norm="pre_feedforward_layernorm",
        norm_after_feed_forward="post_feedforward_layernorm",
    ),
    spellings={"hidden_act": "hidden_activation"},
    unused=("hidden_act", "sliding_window_size"),
    windows=Windows.PATTERN,
    qkv_bias="attention_bias",
    attention_output_bias="attention_bias",
    gain_offset=1.0,
    scaled_embedding=True,
)
_GEMMA3 = replace(
    _GEMMA2,
    defaults={
        **_GEMMA,
        "max_position_embeddings": 131072,
        "rope_local_base_freq": 1e4,
        "rope_theta": 1e6,
        "sliding_window_pattern": 6,
        "vocab_size": 262208,
    },
    names=replace(_GEMMA2.names, query_and_key_norms=_HEAD_NORMS),
)
_PHI3 = Family(
    {
        **_COMMON,
        "max_position_embeddings": 4096,
        "original_max_position_embeddings": 4096,
        "rms_norm_eps": 1e-5,
    },
    names=TensorNames(qkv=("self_attn.qkv_proj",), gate_and_up=("mlp.gate_up_proj",)),
    unused=("full_attn_mod", "interpolate_factor"),
    windows=Windows.ALL,
    partial_rotary=True,
    rope_aliases={"su": "longrope", "yarn": "longrope"},
)
_GPT2 = Family(
    {
        "activation_function": "gelu_new",
        "layer_norm_epsilon": 1e-5,
        "n_positions": 1024,
        "scale_attn_weights": True,
        "tie_word_embeddings": True,
    },
    names=TensorNames(
        embedding="wte",
        positions="wpe",
        final_norm="ln_f",
        layers="h",
        attention_norm="ln_1",
        qkv=("attn.c_attn",),
        attention_output="attn.c_proj",
        feed_forward_norm="ln_2",
        gate_and_up=("mlp.c_fc",),
        down="mlp.c_proj",
    ),
    spellings={
        "hidden_act": "activation_function",
        "hidden_size": "n_embd",
        "intermediate_size": "n_inner",
        "max_position_embeddings": "n_positions",
        "num_attention_heads": "n_head",
        "num_hidden_layers": "n_layer",
        "rms_norm_eps": "layer_norm_epsilon",
    },
    unused=("n_special", "predict_special_tokens"),
    qkv_bias=True,
    attention_output_bias=True,
    feed_forward_bias=True,
    gated=False,
    centered_norms=True,
    inputs_first=True,
)

# By `model_type`. SmolLM and SmolLM2 are "llama", and "gemma3" is a "gemma3_text" that also sees.
FAMILIES = {
    "gemma2": _GEMMA2,
    "gemma3": _GEMMA3,
    "gemma3_text": _GEMMA3,
    "gpt2": _GPT2,
    "llama": _LLAMA,
    "mistral": _MISTRAL,
    "phi3": _PHI3,
    "qwen2": _QWEN2,
    "qwen3": _QWEN3,
    "smollm3": _SMOLLM3,
}
