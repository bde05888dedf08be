"""The Java binding on the desktop JDK, with its checks of JNI calls turned on."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgeflow_runtime import Interpreter, Pipeline, instruction_set
from support import conversations, pipeline_cases
from support.device_models import cnn_model, sample_model
from support.native_builds import RUNTIME, build, run
from support.pipeline_models import write_toy_models
from support.small_models import images
from support.toolchains import require


def java(program, *arguments, source=Path(__file__).parent):
    require("javac", "java")
    folder = build("native")
    printed = run(
        *("java", "-ea", "-Xcheck:jni", "-XX:TieredStopAtLevel=1", f"-Djava.library.path={folder}"),
        *("-cp", folder / "edgeflow.jar", source / f"{program}.java", *arguments),
        timeout=600,
    )
    assert "WARNING" not in printed
    return printed


def test_java_gives_pythons_bytes_and_shares_its_saved_state(tmp_path):
    counter = Interpreter(sample_model())
    counter(np.array([40, 1, 2], np.float32))
    files = {
        "sample.eflow": sample_model(),
        "cnn.eflow": cnn_model("int8"),
        "images.bin": images(4).tobytes(),
        "from-python.state": counter.save_state(),
    }
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)

    assert java("BindingTest", tmp_path).split()[-1] == instruction_set()
    scores = Interpreter(cnn_model("int8"))(images(4))
    assert (tmp_path / "scores.bin").read_bytes() == scores.tobytes()
    counter.restore_state((tmp_path / "from-java.state").read_bytes())
    assert counter.get_state()["total"].tolist() == [42, 1, 2]


def test_the_generators_interface(tmp_path):
    (tmp_path / "endless.eflow").write_bytes(conversations.endless_model())
    (tmp_path / "other.eflow").write_bytes(sample_model())
    assert java("GeneratorTest", tmp_path / "endless.eflow", tmp_path / "other.eflow") == ""


@pytest.mark.parametrize(("family", "quantize"), conversations.MODELS[:3])
def test_a_conversation_has_pythons_bytes(family, quantize, tmp_path):
    conversations.prepare(tmp_path, family, quantize)
    java("Converse", tmp_path, 2, 37)
    assert conversations.differences(tmp_path, family, quantize) == []


def test_the_pipelines_interface(tmp_path):
    write_toy_models(tmp_path)
    assert java("PipelineTest", tmp_path) == ""


def test_pipelines_give_pythons_bytes(tmp_path):
    pipeline_cases.prepare(tmp_path)
    java("Answer", tmp_path)
    pipeline_cases.check_answers((tmp_path / "answers").read_text())


def test_the_examples_give_pythons_label_and_embedding(tmp_path):
    classifier, _, encoder = pipeline_cases.prepare_examples(tmp_path)
    photo, examples = tmp_path / "photo.png", RUNTIME / "examples/java"
    Image.fromarray(pipeline_cases.photo()).save(photo)
    pipeline_cases.check_examples(
        java("Label", classifier, photo, source=examples),
        java("Embed", encoder, pipeline_cases.SENTENCE, source=examples),
    )


def test_the_android_samples_classifier_gives_pythons_labels(tmp_path):
    require("javac", "java")
    classifier, _, _ = pipeline_cases.prepare_examples(tmp_path)
    Image.fromarray(pipeline_cases.photo()).save(tmp_path / "photo.png")
    folder = build("native")
    sample = RUNTIME / "examples/android/src/main/java/edgeflow/sample/Classifier.java"
    classes = ["-cp", f"{folder / 'edgeflow.jar'}:{tmp_path}"]
    run("javac", *classes, "-d", tmp_path, sample, Path(__file__).with_name("SampleTest.java"))
    printed = run(
        *("java", *classes, f"-Djava.library.path={folder}", "edgeflow.sample.SampleTest"),
        *(classifier, tmp_path / "photo.png"),
    )
    best = Pipeline(classifier)(pipeline_cases.photo())[:3]
    assert printed.splitlines() == [f"{label} {score:.2f}" for label, score in best]
