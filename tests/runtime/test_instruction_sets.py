"""Which kernels an interpreter gets."""

import re
from pathlib import Path

import pytest

from edgeflow_runtime import InputError, Interpreter, instruction_set
from support.instruction_sets import ANY_MODEL, INSTRUCTION_SETS, RUNNABLE, require_instruction_set

CPU_INFO = Path("/proc/cpuinfo")
AVX512 = {"avx2", "fma", "avx512f", "avx512bw", "avx512dq", "avx512vl"}
LINUX_FLAGS = {
    "avx512": AVX512 | {"avx512_vnni"},
    "avx512bw": AVX512,
    "avxvnni": {"avx2", "fma", "avx_vnni"},
    "avx2": {"avx2", "fma"},
    "neon": {"asimd"},
}


@pytest.mark.skipif(not CPU_INFO.exists(), reason="only Linux lists the processor's features")
def test_the_sets_that_run_are_those_that_the_system_reports():
    flags = set(CPU_INFO.read_text().split())
    reported = {name for name, needed in LINUX_FLAGS.items() if needed <= flags}
    assert set(RUNNABLE) & set(LINUX_FLAGS) == reported


@pytest.mark.parametrize("name", INSTRUCTION_SETS)
def test_the_variable_caps_the_choice_and_the_argument_overrides_it(name, monkeypatch):
    require_instruction_set(name)
    monkeypatch.setenv("EDGEFLOW_ISA", name)
    assert Interpreter(ANY_MODEL).instruction_set == instruction_set() == name
    assert Interpreter(ANY_MODEL, instruction_set=RUNNABLE[0]).instruction_set == RUNNABLE[0]


def test_an_empty_variable_or_another_architectures_set_caps_nothing(monkeypatch):
    for value in "", "avx2" if "neon" in INSTRUCTION_SETS else "neon":
        monkeypatch.setenv("EDGEFLOW_ISA", value)
        assert instruction_set() == RUNNABLE[0]


@pytest.mark.parametrize("name", ["avx", "AVX2", "avx2 "])
def test_a_misspelt_name_is_refused_with_the_right_ones(name, monkeypatch):
    complaint = re.escape(f'is "{name}", which is none of: ') + ".*avx2.*portable"
    with pytest.raises(InputError, match=f"the instruction set {complaint}"):
        Interpreter(ANY_MODEL, instruction_set=name)
    monkeypatch.setenv("EDGEFLOW_ISA", name)
    for use in instruction_set, lambda: Interpreter(ANY_MODEL):
        with pytest.raises(InputError, match=f"EDGEFLOW_ISA {complaint}"):
            use()
