"""Spoken keywords in a folder: train a small CNN, and make a verified int8 pipeline of it.

    python examples/keywords.py [FOLDER] [--small]

The folder has a subfolder of WAV files for each word. Without one, espeak-ng speaks four words.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np

import edgeflow as ef
from edgeflow.keras import layers, utils

RATE, WINDOW, HOP, BANDS = 16000, 512, 320, 32
FRAMES = 1 + (RATE - WINDOW) // HOP
# The features of a second of sound, as the file will compute them.
LOG_MEL = {"bands": BANDS, "window_length": WINDOW, "hop_length": HOP, "centering": "none"}
STEPS = {"sample_rate": RATE, "log_mel": LOG_MEL | {"log_offset": 1e-4, "mean": -6, "std": 3}}


def speak_words(folder: Path, count: int) -> Path:
    random = np.random.default_rng(0)
    for word in "yes", "no", "stop", "left":
        (folder / word).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            voice = ["-v", f"en+{random.choice(['m1', 'm3', 'f2', 'f4'])}"]
            manner = ["-s", str(random.integers(120, 200)), "-p", str(random.integers(20, 80))]
            file = folder / word / f"{number}.wav"
            subprocess.run(["espeak-ng", *voice, *manner, "-w", file, word], check=True)
    return folder


def recordings(dataset: ef.data.Dataset) -> tuple[list[tuple[np.ndarray, int]], np.ndarray]:
    sounds, labels = zip(*dataset.as_numpy_iterator(), strict=True)
    return [(sound.mean(-1), RATE) for sound in sounds], np.array(labels)


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("folder", nargs="?", type=Path)
parser.add_argument("--small", action="store_true")
args = parser.parse_args()
utils.set_random_seed(0)
training, test = utils.audio_dataset_from_directory(
    args.folder or speak_words(Path("words"), 20 if args.small else 200),
    batch_size=None,
    sampling_rate=RATE,
    output_sequence_length=RATE,
    validation_split=0.2,
    subset="both",
    seed=0,
)
words = training.class_names
(sounds, labels), (test_sounds, test_labels) = recordings(training), recordings(test)

model = ef.keras.Sequential(
    [
        ef.keras.Input((FRAMES, BANDS), name="features"),
        layers.Conv1D(32, 5, activation="relu"),
        layers.Conv1D(32, 5, strides=2, activation="relu"),
        layers.GlobalMaxPooling1D(),
        layers.Dense(len(words), name="logits"),
    ]
)
task = {"task": "audio-classification", "labels": words, "preprocess": STEPS}

# Training takes its features from the stored steps, so that they are those of every device.
ef.convert(model, "keywords.eflow", **task)
prepare = ef.Interpreter("keywords.eflow")
features = [
    prepare.run({"samples": x, "sample_rate": np.int32(rate)}, signature="preprocess")["features"]
    for x, rate in sounds
]
loss = ef.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(ef.keras.optimizers.Adam(3e-3), loss, metrics=["accuracy"])
model.fit(np.concatenate(features), labels, batch_size=16, epochs=15)

ef.convert(model, "keywords.eflow", quantize="int8", calibration=sounds[:100], **task)
pipeline = ef.Pipeline("keywords.eflow")
guesses = [words.index(pipeline(x, sample_rate=rate)[0][0]) for x, rate in test_sounds]
print(f"test accuracy: {np.mean(guesses == test_labels):.4f}")
print(report := ef.verify(model, "keywords.eflow", test_sounds[:32]))
sys.exit(not report.passed)
