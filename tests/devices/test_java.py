"""The Java binding on the desktop JDK, with its checks of JNI calls turned on."""

from pathlib import Path

import numpy as np

from edgeflow_runtime import Interpreter, instruction_set
from support.device_models import cnn_model, sample_model
from support.native_builds import build, run
from support.small_models import images
from support.toolchains import require


def test_java_gives_pythons_bytes_and_shares_its_saved_state(tmp_path):
    require("javac", "java")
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

    folder = build("native")
    printed = run(
        *("java", "-ea", "-Xcheck:jni", "-XX:TieredStopAtLevel=1", f"-Djava.library.path={folder}"),
        *("-cp", folder / "edgeflow.jar", Path(__file__).with_name("BindingTest.java"), tmp_path),
        timeout=600,
    )

    assert "WARNING" not in printed and printed.split()[-1] == instruction_set()
    scores = Interpreter(cnn_model("int8"))(images(4))
    assert (tmp_path / "scores.bin").read_bytes() == scores.tobytes()
    counter.restore_state((tmp_path / "from-java.state").read_bytes())
    assert counter.get_state()["total"].tolist() == [42, 1, 2]
