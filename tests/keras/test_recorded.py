"""Against what Keras itself computed from the same code and weights: see recorded/make.py."""

from pathlib import Path

import numpy as np
import pytest

import edgeflow as ef
from support.keras_layers import LAYERS, observe, seeded
from support.keras_programs import PROGRAMS, configurable
from support.keras_recorded import read_recorded

RECORDED = read_recorded(Path(__file__).parent / "recorded" / "values.npz")


def assert_match(arrays, expected):
    assert [np.shape(x) for x in arrays] == [x.shape for x in expected]
    for place, (array, wanted) in enumerate(zip(arrays, expected, strict=True)):
        scale = max(1, np.abs(wanted).max())
        np.testing.assert_allclose(array, wanted, 0, 2e-5 * scale, err_msg=f"result {place}")


def test_every_layer_has_a_case():
    text = str([config for _, config in RECORDED.values()])
    kinds = [getattr(ef.keras.layers, name) for name in ef.keras.layers.__all__]
    lacking = {x.__name__ for x in kinds if isinstance(x, type) and f"'{x.__name__}'" not in text}
    # Keras's RandomCrop does not do what it documents: see test_applications.py.
    # test_text_layers.py has these.
    lacking -= {"CategoryEncoding", "IntegerLookup", "StringLookup", "TextVectorization"}
    lacking -= {"AlphaDropout", "EinsumDense"}  # in test_training_programs.py
    assert lacking == {"Lambda", "Layer", "RandomCrop"}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_has_the_outputs_and_gradients_of_keras_on_the_runtime(name):
    case = LAYERS[name]
    model = case.model(ef.keras)
    step = ef.function(lambda inputs: observe(ef, model, inputs, case.training))
    assert_match(step(case.inputs()), RECORDED[name][0])


@pytest.mark.parametrize("name", LAYERS)
def test_so_has_one_that_is_made_from_the_config_of_keras_and_run_eagerly(name):
    case, (expected, config) = LAYERS[name], RECORDED[name]
    model = seeded(ef.keras.Model.from_config(config["config"]))
    assert_match(observe(ef, model, list(map(ef.constant, case.inputs())), case.training), expected)


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_saved_and_converted_with_a_free_batch_and_length(name, tmp_path):
    case = LAYERS[name]
    model = case.model(ef.keras)
    model.save(tmp_path / "model.keras")
    ef.convert(tmp_path / "model.keras", tmp_path / "model.eflow")
    interpreter = ef.Interpreter(tmp_path / "model.eflow", threads=1)
    for sizes in (1, 4), (3, 8):
        inputs = case.inputs(*sizes)
        expected = [y.numpy() for y in ef.nest.flatten(model(inputs, training=False))]
        assert_match(ef.nest.flatten(interpreter(*inputs)), expected)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_what_it_gives_on_keras(name):
    assert_match(PROGRAMS[name](ef), RECORDED[name][0])


@pytest.mark.parametrize("version", ["Keras 3", "Keras 2"])
def test_stored_losses_metrics_optimizers_and_the_like_come_back_as_they_were_made(version):
    def settings(thing):
        config = ef.keras.saving.serialize_keras_object(thing)["config"] | {"name": None}
        config |= {"reduction": "sum_over_batch_size"} if config.get("reduction") == "auto" else {}
        if config.get("use_ema") is False:  # Keras 2's RMSprop has another default, unused then
            del config["ema_overwrite_frequency"]
        return type(thing), {k: np.float32(v) if type(v) is float else v for k, v in config.items()}

    for stored, made in zip(RECORDED[version][1], configurable(ef.keras), strict=True):
        assert settings(ef.keras.saving.deserialize_keras_object(stored)) == settings(made)
