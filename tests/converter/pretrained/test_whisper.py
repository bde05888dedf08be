"""Tiny random Whispers, against transformers' own decoding."""

import numpy as np
import pytest
import transformers

import edgeflow as ef
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.serialization import read_program
from edgeflow_runtime import InputError, Interpreter, Pipeline
from support.pretrained_models import edit_json
from support.speech_models import chirps, converted
from support.whisper_models import DE, ENGLISH, FR, START, TRANSCRIBE, TRANSLATE, save_whisper

pytestmark = pytest.mark.filterwarnings("ignore:.*length limit")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="module")
def model(folder):
    return converted(folder)


def assert_same_texts(pipeline, folder, lengths, language=None, **options):
    reference = transformers.pipeline("automatic-speech-recognition", str(folder), device="cpu")
    texts = set()
    for seed, seconds in enumerate(lengths):
        sound = chirps(seconds, seed=seed)
        settings = {"num_beams": 1, "max_new_tokens": None, **options}
        settings |= {"language": language} if language else {}
        settings |= {"return_timestamps": True} if seconds > 1 else {}
        features = reference.feature_extractor(
            sound,
            sampling_rate=16000,
            truncation=False,
            padding="longest" if seconds > 1 else "max_length",
            return_tensors="pt",
        )
        tokens = reference.model.generate(features.input_features, **settings)[0]
        expected = reference.tokenizer.decode(tokens, skip_special_tokens=True).strip()
        assert pipeline(sound, sample_rate=16000, language=language) == expected
        texts.add(expected)
    assert len(texts) > len(lengths) / 2  # else the model would not be listening


def test_one_window_has_the_text_of_transformers(folder, model):
    assert_same_texts(Pipeline(model), folder, [0.001, 0.3, 0.6, 0.9, 1])


def test_several_windows_have_the_text_of_transformers(folder, model):
    assert_same_texts(Pipeline(model), folder, [1.02, 1.5, 2, 3.3, 6])


def test_a_language_may_be_named_for_a_call_or_for_the_file(folder, model):
    assert_same_texts(Pipeline(model), folder, [0.5, 0.9, 1.5], language="de")
    french, sound = Pipeline(converted(folder, language="French")), chirps(0.9)
    texts = {x: Pipeline(model)(sound, sample_rate=16000, language=x) for x in ("de", "fr")}
    assert french(sound, sample_rate=16000) == texts["fr"] != texts["de"]
    assert french(sound, sample_rate=16000, language="de") == texts["de"]
    with pytest.raises(InputError, match='no language "xx"'):
        french(sound, sample_rate=16000, language="xx")
    with pytest.raises(ConversionError, match="no language 'xx'; it has de, en, fr"):
        converted(folder, language="xx")


def test_a_model_for_english_alone_with_a_tied_head(tmp_path):
    pipeline = Pipeline(converted(save_whisper(tmp_path, 1, True, ENGLISH), language="en"))
    assert_same_texts(pipeline, tmp_path, [0.5, 1.5, 2.5])
    with pytest.raises(InputError, match='only the language "en", not "de"'):
        pipeline(chirps(1), sample_rate=16000, language="de")


@pytest.mark.parametrize(
    ("settings", "prompt"),
    [
        ({"forced_decoder_ids": None, "return_timestamps": True}, (START, -1)),
        ({"forced_decoder_ids": [[1, FR], [2, TRANSCRIBE]]}, (START, FR, TRANSCRIBE)),
        ({"language": "german", "task": "translate"}, (START, DE, TRANSLATE)),
    ],
)
def test_the_generation_config_is_followed(tmp_path, settings, prompt):
    model = converted(save_whisper(tmp_path, 2, **settings))
    assert read_program(model).pipeline.transcription.decoding.prompt == prompt
    assert_same_texts(Pipeline(model), tmp_path, [0.5, 0.8, 1.7])


def test_reaching_the_length_limit_is_reported(tmp_path):
    model = converted(save_whisper(tmp_path, max_new_tokens=1))
    with pytest.warns(Warning, match="length limit"):
        Pipeline(model)(chirps(1), sample_rate=16000)


def test_silence_has_no_text(model):
    for count in 0, 50_000:
        assert Pipeline(model)(np.zeros(count, np.float32), sample_rate=44100) == ""


@pytest.mark.parametrize(
    ("mode", "state_type", "tolerance"),
    [
        (None, np.float32, 1e-4),
        ("float16", np.float16, 0.01),
        ("dynamic", np.float16, 0.1),
        ("int4", np.float16, 0.5),
    ],
)
def test_the_halves_give_the_scores_of_transformers(folder, mode, state_type, tolerance):
    import torch

    features = np.random.default_rng(0).normal(size=(1, 8, 100)).astype(np.float32)
    tokens = np.int32([START, DE, 3, 7, 1])
    reference = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    logits = reference(torch.tensor(features), decoder_input_ids=torch.tensor(tokens[None])).logits
    expected = logits[0, 2:].detach().numpy()

    interpreter = Interpreter(converted(folder, quantize=mode))
    interpreter.run({"input_features": features}, "encode")
    runs = [interpreter.run({"tokens": part}, "decode") for part in np.split(tokens, [3, 4])]
    error = np.array([run["scores"] for run in runs]) - expected
    assert np.linalg.norm(error) < tolerance * np.linalg.norm(expected)
    assert interpreter.get_state()["cross.1.values"].dtype == state_type


def test_verify_compares_the_network_and_the_text(folder, tmp_path):
    path = ef.convert(folder, tmp_path / "model.eflow", self_test=True).path
    assert Interpreter(path).self_test()
    assert ef.verify(folder, path).passed
    recordings = [(chirps(0.8), 16000), (chirps(2.2), 16000)]
    report = ef.verify(folder, path, recordings)
    assert report.passed and [y.name for y in report.outputs] == ["logits", "answer"]

    other = save_whisper(tmp_path / "other", suppress_tokens=list(range(8)))
    report = ef.verify(other, path, recordings)
    assert [y.passed for y in report.outputs] == [True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantize": "int8"}, '8-bit mode of Whisper is "dynamic"'),
        ({"quantize": "dynamic", "max_error": 0.1}, "max_error is not for Whisper"),
        ({"preprocess": {"sample_rate": 8000}}, "preprocess is not for Whisper"),
        ({"input_shapes": {"input_features": [1, 8, 50]}}, "input_shapes is not for Whisper"),
    ],
)
def test_an_option_that_does_not_suit_is_refused(folder, options, message):
    with pytest.raises(ConversionError, match=message):
        converted(folder, **options)


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("generation", {"repetition_penalty": 1.2}, '"repetition_penalty" .* not supported'),
        ("generation", {"no_timestamps_token_id": None}, "too old"),
        ("generation", {"eos_token_id": 5000}, '"eos_token_id" .* has 5000'),
        ("preprocessor", {"chunk_length": 2}, "does not give the 8 bands and 100 frames"),
        ("preprocessor", {"dither": 0.1}, "dither is supported only as 0"),
    ],
)
def test_settings_that_cannot_be_followed_are_refused(tmp_path, file, changes, message):
    edit_json(save_whisper(tmp_path) / f"{file}_config.json", **changes)
    with pytest.raises(ConversionError, match=message):
        converted(tmp_path)
