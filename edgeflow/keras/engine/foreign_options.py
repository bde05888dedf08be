"""The options that Keras stores and our classes lack. Each is listed here, or it is refused."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TypeVar

_Value = TypeVar("_Value")

# Options of constructors and calls, with the values at which they are switched off.
_SWITCHED_OFF: dict[str, tuple[object, ...]] = {
    "antialias": (False,),
    "bounding_box_format": (None,),
    "causal": (False,),
    "class_id": (None,),
    "constants": (None,),
    "data_format": ("channels_last", None),
    "decay": (0,),
    "dtype": (None, "float32"),
    "groups": (1,),
    "input_axes": (None,),
    "input_tensor": (None,),
    "label_smoothing": (0,),
    "label_weights": (None,),
    "lora_alpha": (None,),
    "lora_rank": (None,),
    "loss_scale_factor": (None,),
    "mask": (None,),
    "multi_label": (False,),
    "noise_shape": (None,),
    "num_labels": (None,),
    "oov_method": ("floormod",),
    "optional": (False, None),
    "output_axes": (None,),
    "pad_to_aspect_ratio": (False,),
    "quantization_config": (None,),
    "ragged": (False, None),
    "renorm": (False, None),
    "rms_scaling": (False,),
    "salt": (None,),
    "seed": (None,),
    "sliding_window": (None,),
    "softmax_robust_masking": (False,),
    "sparse": (False, None),
    "time_major": (False,),
    "top_k": (None,),
    "use_gate": (False, None),
    "weights": (None,),
}

# Options that change no result at any value, by the class or base class that may have them.
_WITHOUT_EFFECT: dict[str, tuple[str, ...]] = {
    # Keras 2 numbers the objects that several layers share.
    "Configurable": ("shared_object_id",),
    # It chooses among TensorFlow's random generators.
    "Layer": ("rng_type",),
    # The first two tune `renorm`, which is refused. The last pools the statistics of workers,
    # where we average their moving statistics.
    "BatchNormalization": ("renorm_clipping", "renorm_momentum", "synchronized"),
    # The shapes are known from the inputs.
    "MultiHeadAttention": ("flash_attention", "query_shape", "key_shape", "value_shape"),
    # The fill is for `pad_to_aspect_ratio`, which is refused. Neither layer draws random numbers.
    "Resizing": ("fill_mode", "fill_value", "seed"),
    "CenterCrop": ("seed",),
    # Of the functions, only `ops.image.resize` has them, and for the same purpose.
    "Operation": ("fill_mode", "fill_value"),
    # Early Keras 3 stores it, and does not use it.
    "RandomRotation": ("value_range",),
    # Keras 2 stores these with every convolution, though this kind has no such kernel.
    "_ByChannel": ("kernel_initializer", "kernel_regularizer", "kernel_constraint"),
    # It chooses among equal implementations.
    "_CellOptions": ("implementation",),
    # Keras 2 chooses among equal implementations with these.
    "Optimizer": ("jit_compile", "is_legacy_optimizer"),
    # The function that the class stands for anyway.
    "_OfFunction": ("fn",),
    # Each of its layers stores its own.
    "Model": ("dtype",),
}


def honoured(
    owner: type, options: Mapping[str, _Value], known: Collection[str]
) -> dict[str, _Value]:
    """The options that are `known`. Any other is an error, unless it changes nothing."""
    harmless = {name for base in owner.__mro__ for name in _WITHOUT_EFFECT.get(base.__name__, ())}
    for name, value in options.items():
        if name not in known and name not in harmless and not _is_switched_off(name, value):
            raise ValueError(f"{owner.__name__} does not support {name}={value!r:.60}")
    return {name: value for name, value in options.items() if name in known}


def _is_switched_off(name: str, value: object) -> bool:
    return isinstance(value, str | float | int | None) and value in _SWITCHED_OFF.get(name, ())
