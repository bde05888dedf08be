"""libFuzzer over loading, planning and running, with AddressSanitizer and UBSan.

The slow test runs for EDGEFLOW_FUZZ_SECONDS on each instruction set. What it finds, and any file
that fails, is kept in runtime/build/fuzzer/corpus; `fuzz_model FILE` there runs one again.
"""

import os
import re
from dataclasses import replace

import pytest

from edgeflow_converter.primitives import TABLE
from edgeflow_converter.serialization import read_program
from edgeflow_runtime import Model
from support.fuzz_seeds import LARGEST_SEED, seeds, text_pipelines, text_tables
from support.native_builds import build
from support.targets import Target, capped

LIMITS = ["-timeout=60", "-rss_limit_mb=4096", f"-max_len={LARGEST_SEED}", "-print_final_stats=1"]
# Linux starts a child's peak memory at its parent's, and libFuzzer holds that to its limit. As the
# child of a shell, it does not answer for what earlier tests used.
SHELL = ("sh", "-c", '"$@"; exit $?', "sh")


@pytest.fixture(scope="module")
def seed_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    for name, model in seeds().items():
        (folder / name).write_bytes(model)
    return folder


def fuzz(target, corpus, seed_folder, *options):
    """The number of runs, of which none may fail."""
    arguments = [*options, *LIMITS, corpus, seed_folder]
    printed = replace(target, emulator=SHELL).run("fuzz_model", *arguments, cwd=corpus)
    return int(re.search(r"number_of_executed_units: (\d+)", printed)[1])


def test_the_seeds_hold_every_op():
    graphs = [
        graph for model in seeds().values() for graph in read_program(model).signatures.values()
    ]
    assert {node.primitive.name for graph in graphs for node in graph.all_nodes()} == set(TABLE)


def test_the_seeds_hold_text_tables():
    assert sum(Model(model).generates_text for model in seeds().values()) == len(text_tables())
    assert set(text_pipelines().values()) <= set(seeds().values())


def test_the_seeds_hold_pipelines_of_every_medium():
    assert {Model(model).medium for model in seeds().values()} == {None, "image", "text", "audio"}


def test_a_short_seeded_run_finds_nothing(seed_folder, tmp_path):
    target = Target("portable-fuzzer")
    assert fuzz(target, tmp_path, seed_folder, "-seed=1", "-runs=20000") == 20000


@pytest.mark.slow
@pytest.mark.parametrize("instruction_set", capped("fuzzer"))
def test_a_long_run_finds_nothing(instruction_set, seed_folder):
    corpus = build("fuzzer") / "corpus"
    corpus.mkdir(exist_ok=True)
    duration = f"-max_total_time={os.environ.get('EDGEFLOW_FUZZ_SECONDS', '60')}"
    runs = fuzz(capped("fuzzer")[instruction_set], corpus, seed_folder, duration)
    print(f"{runs:,} runs")
    assert runs > len(seeds())
