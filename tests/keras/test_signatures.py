"""Arguments have the order and the defaults of Keras's: see recorded/make_signatures.py."""

import json
import lzma
import warnings
from pathlib import Path

import numpy as np
import pytest

from edgeflow import keras
from edgeflow.keras import layers
from support.keras_signatures import REQUIRED, public_things, signatures

RECORDED = Path(__file__).parent / "recorded" / "signatures.json.xz"
OF_KERAS = json.loads(lzma.decompress(RECORDED.read_bytes()))
OURS = {name: each for name, each in signatures(keras).items() if name in OF_KERAS}
IN_EITHER_ORDER = {
    name: thing for name, thing in public_things(keras) if "_keras_order" in vars(thing)
}

# (ours, Keras's) for arguments that differ in their names alone.
SYNONYMS = {
    ("inputs", "data"), ("inputs", "x"), ("inputs", "sequence"), ("mask", "previous_mask"),
    ("x", "variable"), ("value", "config"), ("value", "obj"),
    ("value", "constraint"), ("value", "initializer"), ("value", "layer"), ("value", "loss"),
    ("value", "metric"), ("value", "regularizer"), ("config", "name"),
}  # fmt: skip
# These are released. docs/from-tensorflow.md lists those that make a difference.
OTHER_ORDER = {"metrics.Metric.add_variable", "models.Model.summary", "models.Sequential.summary"}
OTHER_DEFAULTS = {
    "ops.gelu(approximate)",
    # These come to the same as Keras's.
    "metrics.Metric.add_weight(initializer)",
    "ops.arange(step)",
    "ops.ones(dtype)",
    "ops.zeros(dtype)",
    "optimizers.AdamW(weight_decay)",
}


def test_positional_arguments_mean_what_they_mean_in_keras():
    """Ours may end sooner, which is an error for the caller, or go on for longer."""

    def differs(name):
        pairs = zip(OURS[name]["positional"], OF_KERAS[name]["positional"], strict=False)
        return any(ours != theirs and (ours, theirs) not in SYNONYMS for ours, theirs in pairs)

    assert set(filter(differs, OURS)) == OTHER_ORDER | set(IN_EITHER_ORDER)


def test_metrics_are_logged_under_the_names_that_keras_gives_them():
    names = {
        thing().name: name_in_keras
        for name, thing in public_things(keras)
        if name.startswith("metrics.") and (name_in_keras := OF_KERAS[name]["defaults"].get("name"))
    }
    assert list(names) == list(names.values()) != []


def test_defaults_are_those_of_keras():
    differing = {
        f"{name}({argument})"
        for name, ours in OURS.items()
        for argument, default in ours["defaults"].items()
        if (theirs := OF_KERAS[name]["defaults"].get(argument, REQUIRED)) != default
        and REQUIRED not in (theirs, default)
        and argument != "name"
    }
    assert differing == OTHER_DEFAULTS


@pytest.mark.parametrize("name", IN_EITHER_ORDER)
def test_the_second_order_of_a_class_is_that_of_keras(name):
    order = IN_EITHER_ORDER[name]._keras_order
    assert order == OF_KERAS[name]["positional"][: len(order)]


def unmasked(inputs, mask):
    return None


BACKWARDS = layers.GRU(2, go_backwards=True)
AdamW, Backup = keras.optimizers.AdamW, keras.callbacks.BackupAndRestore
Crossentropy = keras.losses.SparseCategoricalCrossentropy


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: AdamW(0.1, 0.05, beta_1=0.8), {"weight_decay": 0.05, "beta_1": 0.8}),
        (lambda: AdamW(0.1, 0.8, weight_decay=0.05), {"weight_decay": 0.05, "beta_1": 0.8}),
        (lambda: AdamW(0.1, 0.05, 0.8, 0.9, 1e-6), {"weight_decay": 0.05, "epsilon": 1e-6}),
        (lambda: AdamW(0.1), {"weight_decay": 0.004}),
        (lambda: layers.Attention(True, "dot", 0.2, 3), {"dropout": 0.2, "seed": 3}),
        (lambda: layers.Attention(True, 0.2, 3), {"dropout": 0.2, "seed": 3}),
        (lambda: layers.UpSampling2D(2, "channels_first"), {"data_format": "channels_first"}),
        (lambda: layers.UpSampling2D(2, None, "bilinear"), {"interpolation": "bilinear"}),
        (lambda: layers.UpSampling2D(2, "bilinear"), {"interpolation": "bilinear"}),
        (lambda: layers.SpatialDropout2D(0.5, "channels_last", 3), {"seed": 3}),
        (lambda: layers.SpatialDropout2D(0.5, 3), {"seed": 3}),
        (lambda: layers.SpatialDropout2D(0.5, None), {"seed": None}),
        (
            lambda: layers.Bidirectional(layers.GRU(2), "sum", None, BACKWARDS),
            {"backward_layer": BACKWARDS},
        ),
        (
            lambda: layers.Bidirectional(layers.GRU(2), "sum", BACKWARDS),
            {"backward_layer": BACKWARDS},
        ),
        (
            lambda: Backup("b", 1, True, False),
            {"double_checkpoint": True, "delete_checkpoint": False},
        ),
        (lambda: Crossentropy(True, None, "sum"), {"reduction": "sum", "axis": -1}),
        (lambda: Crossentropy(True, None, None, 1), {"reduction": None, "axis": 1}),
        (lambda: Crossentropy(True, None, 1), {"axis": 1}),
        (lambda: layers.InputLayer((3,), 2, "int32"), {"dtype": "int32", "batch_shape": (2, 3)}),
        (lambda: layers.InputLayer(None, None, (2, 3)), {"batch_shape": (2, 3)}),
        (lambda: layers.Lambda(abs, None, None, {"a": 1}), {"arguments": {"a": 1}}),
        (lambda: layers.Lambda(abs, None, {"a": 1}), {"arguments": {"a": 1}}),
        (lambda: layers.Lambda(abs, None, unmasked), {"mask": unmasked, "arguments": None}),
        (lambda: layers.Conv3DTranspose(1, 1, 2, "same", None, 1), {"output_padding": 1}),
        (lambda: layers.Conv3DTranspose(1, 1, 2, "same", 1), {"output_padding": 1}),
    ],
)
def test_a_value_that_shows_its_order_is_taken_without_a_word(make, expected):
    with warnings.catch_warnings(action="error"):
        made = make()
    assert {name: getattr(made, name) for name in expected} == expected


def test_a_value_that_fits_both_orders_keeps_its_released_meaning_and_warns():
    with pytest.warns(UserWarning, match="as beta_1, where Keras takes it as weight_decay") as said:
        assert AdamW(1e-3, 0.05).beta_1 == 0.05
    assert said[0].filename == __file__
    with pytest.warns(UserWarning, match="where Keras takes it as double_checkpoint"):
        assert not Backup("b", "epoch", False).delete_checkpoint


def test_an_argument_of_keras_that_we_lack_is_refused_by_name():
    with pytest.raises(ValueError, match="does not support sparse=True"):
        layers.InputLayer((3,), None, "float32", True)


def test_the_gelu_of_ops_keeps_its_released_default_and_warns():
    with pytest.warns(UserWarning, match="approximate in Keras"):
        assert float(keras.ops.gelu(np.float32(1))) == pytest.approx(0.8413447, abs=1e-6)


def test_spatial_dropout_drops_whole_channels_when_they_come_first():
    y = layers.SpatialDropout2D(0.5, "channels_first", 1)(np.ones((2, 8, 3, 3)), training=True)
    assert {tuple(np.unique(channel)) for channel in y.numpy().reshape(16, 9)} == {(0,), (2,)}
