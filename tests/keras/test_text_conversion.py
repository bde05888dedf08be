"""A model that starts with TextVectorization, as a Pipeline."""

import numpy as np
import pytest

import edgeflow as ef
from edgeflow_converter.errors import ConversionError
from support.keras_text_programs import OTHERS, TEXTS, classifier, table_model, without_markup

SAMPLES = [text for text in TEXTS + OTHERS if text not in ("", "?!")]
replace = ef.strings.regex_replace


def by_classes(texts):
    # In RE2, unlike in a tokenizer, \w and \s are ASCII's alone, and $ is only the text's end.
    return ef.strings.strip(replace(replace(texts, r"[^\w\s]+|<.*?>", "_"), r"(?:at|og)$", " b"))


@pytest.mark.filterwarnings("ignore:.*tokens to")
@pytest.mark.parametrize(
    "options",
    [
        {"output_sequence_length": 6},
        {"shape": (), "standardize": without_markup(ef)},
        {"standardize": by_classes},
        {"split": "character", "standardize": None},
        {"output_mode": "tf_idf"},
    ],
)
def test_the_pipeline_gives_what_the_model_does(options, tmp_path):
    model, path = classifier(ef, **options), tmp_path / "model.eflow"
    ef.convert(model, path)
    pipeline = ef.Pipeline(path)
    for text in [*SAMPLES, "cat\ndog"]:
        np.testing.assert_allclose(pipeline(text), model([text])[0], atol=1e-6)


def test_verify_compares_the_tokenizer_with_the_layer(tmp_path):
    model, path = classifier(ef, output_sequence_length=40), tmp_path / "model.eflow"
    model.save(tmp_path / "model.keras")
    ef.convert(tmp_path / "model.keras", path, task="text-classification", labels=["no", "yes"])
    report = ef.verify(model, path, SAMPLES)
    assert report.passed and report.outputs[-1].name == "answer"
    model.layers[0].standardize = None
    assert not ef.verify(model, path, SAMPLES).passed


def test_without_a_task_the_network_takes_ids(tmp_path):
    model = classifier(ef, output_sequence_length=4)
    ef.convert(model, tmp_path / "model.eflow", task="none")
    assert ef.verify(model, tmp_path / "model.eflow", model.layers[0](TEXTS).numpy()).passed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"standardize": lambda x: ef.strings.join(["<s> ", x])}, "may only chain"),
        ({"standardize": lambda x: replace(x, "(a)", r" \1 ")}, "no groups"),
        ({"standardize": lambda x: replace(x, r"\bcat", "")}, "a tokenizer has no"),
        ({"standardize": lambda x: replace(x, "z*", "")}, "empty text"),
        ({"ngrams": 2}, "no ngrams"),
        ({"split": lambda x: ef.strings.split(x, ",")}, "needs the split"),
    ],
)
def test_what_a_tokenizer_cannot_do_is_refused(options, message, tmp_path):
    with pytest.raises(ConversionError, match=message):
        ef.convert(classifier(ef, **options), tmp_path / "model.eflow")


def test_a_model_of_several_features_is_refused(tmp_path):
    with pytest.raises(ConversionError, match="only as one text"):
        ef.convert(table_model(ef), tmp_path / "model.eflow")
