"""CTC models and audio classifiers, against transformers' own pipelines."""

import json
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import pytest
import transformers
from scipy.io import wavfile

import edgeflow as ef
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.importers.registry import load_source
from support.pretrained_models import save_model
from support.speech_models import chirps, converted

LETTERS = ["|", "A", "B", "'", ".", "<unk>", "<pad>"]
SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "initializer_range": 0.5,
}
WAV2VEC2_SIZES = SIZES | {
    "conv_dim": [8, 8],
    "conv_kernel": [40, 16],
    "conv_stride": [20, 16],
    "num_conv_pos_embeddings": 4,
    "num_conv_pos_embedding_groups": 2,
}
RECORDINGS = Path("/usr/share/pocketsphinx/test/data/librivox")


def reference(task, folder):
    return transformers.pipeline(task, str(folder), device="cpu")


def test_a_ctc_model_gives_the_text_of_transformers(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({x: i for i, x in enumerate(LETTERS)}))
    tokenizer = transformers.Wav2Vec2CTCTokenizer(
        tmp_path / "vocab.json", do_lower_case=True, clean_up_tokenization_spaces=True
    )
    parts = tokenizer, transformers.Wav2Vec2FeatureExtractor()
    save_model(tmp_path, "Wav2Vec2ForCTC", *parts, vocab_size=7, pad_token_id=6, **WAV2VEC2_SIZES)
    program = load_source(tmp_path)
    ours, theirs = (
        ef.Pipeline(converted(program)),
        reference("automatic-speech-recognition", tmp_path),
    )
    for sound, window in (chirps(3), 0), (chirps(61), 30):
        expected = theirs(sound, chunk_length_s=window)["text"]
        assert len(expected) > 20 and ours(sound, sample_rate=16000) == expected
    assert len(ours(chirps(0.001), sample_rate=16000)) <= len("<unk>")
    expected = theirs(chirps(3))["text"]
    for mode in "float16", "dynamic", "int8":
        calibration = [(chirps(3), 16000)] if mode == "int8" else None
        quantized = ef.Pipeline(converted(program, quantize=mode, calibration=calibration))
        text = quantized(chirps(3), sample_rate=16000)
        assert SequenceMatcher(None, text, expected, autojunk=False).ratio() > 0.8
    with pytest.raises(ConversionError, match="cannot be told a language"):
        converted(tmp_path, language="en")


@pytest.mark.parametrize(
    ("class_name", "extractor", "config"),
    [
        (
            "Wav2Vec2ForSequenceClassification",
            transformers.Wav2Vec2FeatureExtractor(),
            WAV2VEC2_SIZES | {"classifier_proj_size": 4},
        ),
        (
            "ASTForAudioClassification",
            transformers.ASTFeatureExtractor(num_mel_bins=32, max_length=64),
            SIZES | {"num_mel_bins": 32, "max_length": 64},
        ),
    ],
    ids=["wav2vec2", "ast"],
)
def test_a_classifier_gives_the_scores_of_transformers(tmp_path, class_name, extractor, config):
    save_model(tmp_path, class_name, extractor, num_labels=3, **config)
    ours, theirs = ef.Pipeline(converted(tmp_path)), reference("audio-classification", tmp_path)
    for sound in chirps(0.3), chirps(1.5):
        expected = {entry["label"]: entry["score"] for entry in theirs(sound)}
        assert dict(ours(sound, sample_rate=16000)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("repository", ["openai/whisper-tiny", "facebook/wav2vec2-base-960h"])
def test_a_published_model_gives_the_text_of_transformers_for_real_speech(repository):
    ours = ef.Pipeline(converted(f"hf://{repository}"))
    theirs = reference("automatic-speech-recognition", repository)
    paths = sorted(RECORDINGS.glob("*.wav"))[:2]
    assert paths, "install Debian's pocketsphinx-testdata"
    for rate, integers in map(wavfile.read, paths):
        sound = integers.astype(np.float32) / 32768
        assert ours(sound, sample_rate=rate) == theirs(sound)["text"].strip()
