"""`edgeflow embed`, and the digits on emulated Cortex-M cores. Run with -rP to see the figures."""

import json
import re
import sys

import numpy as np
import pytest

from edgeflow import demo
from edgeflow.cli import main
from edgeflow_converter.ir import Program
from edgeflow_runtime import Interpreter
from support.device_models import cnn_model, converted, sample_program, written
from support.native_builds import RUNTIME, build, run
from support.targets import MICROCONTROLLERS

EXAMPLE = RUNTIME / "examples" / "cortex-m4"
LOADER = r"""
#include <edgeflow.h>
#include <stdio.h>
#include "both.h"

int main(int count, char** paths) {
  ef_model* model;
  if (ef_model_from_bytes(my_sample_model, sizeof(my_sample_model), 0, 0, 0, &model) ||
      ef_model_from_bytes(model_2nd_model, sizeof(model_2nd_model), 0, 0, 0, &model) ||
      ef_model_open(paths[count - 1], 0, &model)) {
    puts(ef_last_error());
  }
  return 0;
}
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def start(*words, status=0):
        with pytest.raises(SystemExit) as ending:
            main(words)
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed.out + printed.err

    return start


def two_signatures():
    graphs = sample_program().signatures
    return written(Program({name: graphs[name] for name in ("count", "product")}))


def arena_in(header):
    return int(re.search(r"_ARENA_BYTES (\d+)", header.read_text())[1])


@pytest.mark.parametrize("device", MICROCONTROLLERS)
def test_the_int8_digits_give_the_same_bytes_in_100_kb_of_flash_and_64_kb_of_ram(
    device, command, tmp_path
):
    (images, digits), (unseen, answers) = demo.load_digits()
    trained = demo.train(images[::8], digits[::8])
    model = converted(trained, quantize="int8", calibration=images[::40], self_test=unseen)
    (tmp_path / "digits.eflow").write_bytes(model)
    (tmp_path / "images.bin").write_bytes(unseen[::10].tobytes())
    command("embed", "digits.eflow")
    inspected = json.loads(command("inspect", "digits.eflow", "--json"))["signatures"]["main"]
    assert inspected["microcontroller_arena_bytes"] == arena_in(tmp_path / "digits.h")

    firmware = device.link(
        tmp_path / "digits.elf",
        *(EXAMPLE / "main.c", EXAMPLE / "board.c", tmp_path / "digits.c", f"-I{tmp_path}"),
        *("-nostartfiles", f"-T{EXAMPLE / 'board.ld'}"),
    )
    printed = device.run(firmware)

    wanted = Interpreter(model)(unseen[::10])
    assert (tmp_path / "scores.bin").read_bytes() == wanted.tobytes()
    assert np.mean(wanted.argmax(1) == answers[::10]) > 0.8
    assert "self-tests passed: 1" in printed
    assert int(re.search(r"stack bytes used: (\d+)", printed)[1]) < 8192
    text, data, zeros = map(int, run("arm-none-eabi-size", firmware).splitlines()[1].split()[:3])
    assert text + data <= 100_000 and data + zeros <= 64_000
    symbols = run("arm-none-eabi-nm", firmware)
    assert not re.search("malloc|sbrk|ef_op_attention", symbols) and "ef_op_" in symbols
    assert "cortex_m" in symbols
    print(f"flash {text + data:,} bytes with a model of {len(model):,}; RAM {data + zeros:,}")
    print(printed)


def test_a_program_has_the_ops_of_its_models_and_refuses_others_by_name(command, tmp_path):
    (tmp_path / "My Sample.eflow").write_bytes(two_signatures())
    (tmp_path / "2nd.eflow").write_bytes(cnn_model())
    (tmp_path / "other.eflow").write_bytes(cnn_model("int8"))
    (tmp_path / "main.c").write_text(LOADER)
    assert "ops: add, " in command("embed", "My Sample.eflow", "2nd.eflow", "-o", "both.c")

    def loading(*options):
        sources = ["main.c", "both.c", build("native") / "libedgeflow.a", "-lstdc++", "-lm"]
        run("cc", "-std=c99", "-Wall", "-Werror", f"-I{RUNTIME / 'include'}", *options, *sources)
        return run("./a.out", "other.eflow")

    assert re.match(r'cannot open other.eflow: .* op "\w+", which this runtime lacks', loading())
    assert loading("-DEF_KEEP_ALL_OPS") == ""


def test_the_header_is_the_same_whatever_kernels_the_converting_machine_has(tmp_path):
    (images, digits), _ = demo.load_digits()
    trained = demo.train(images[::100], digits[::100])
    model = converted(trained, quantize="int8", calibration=images[::100])
    (tmp_path / "digits.eflow").write_bytes(model)
    embed = [sys.executable, "-c", "import edgeflow.cli; edgeflow.cli.main()", "embed"]
    arenas = set()
    for isa in "portable", "avx2", "avx512":
        run(*embed, "digits.eflow", environment={"EDGEFLOW_ISA": isa}, cwd=tmp_path)
        arenas.add(arena_in(tmp_path / "digits.h"))
    assert len(arenas) == 1


def test_the_arena_follows_the_given_sizes(command, tmp_path):
    (tmp_path / "sample.eflow").write_bytes(two_signatures())
    command("embed", "sample.eflow", "-o", "one.c")
    command("embed", "sample.eflow", "-o", "many.c", "--shape", "rows=101,64")
    assert arena_in(tmp_path / "many.h") - arena_in(tmp_path / "one.h") == 100 * 64 * 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.eflow"], "No such file"),
        (["cut.eflow"], "cut short"),
        (["cnn.eflow", "./cnn.eflow"], "both be called cnn_model"),
        (["cnn.eflow", "-o", "cnn.eflow"], "must end in .c"),
        (["cnn.eflow", "--shape", "picture=1"], 'no input "picture"'),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(command, words, message, tmp_path):
    (tmp_path / "cnn.eflow").write_bytes(cnn_model())
    (tmp_path / "cut.eflow").write_bytes(cnn_model()[:-1])
    assert message in command("embed", *words, status=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cnn.eflow", "cut.eflow"]
