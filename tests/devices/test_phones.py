"""As near to Android and iOS as a Linux machine gets. Both compile with Clang."""

import importlib.util
import sys
from pathlib import Path

import pytest

from support.device_models import small_jobs
from support.native_builds import RUNTIME, run
from support.targets import EVERY_CORE, Target
from support.tile_jobs import tile_jobs
from support.toolchains import missing, require


@pytest.mark.slow
@pytest.mark.parametrize("core", EVERY_CORE)
def test_clangs_arm64_code_gives_the_same_bytes(core, tmp_path):
    target = Target("arm64-clang", EVERY_CORE[core].emulator)
    assert target.run("simd_test").startswith("neon")
    assert target.differences(small_jobs() + tile_jobs(), tmp_path) == []


@pytest.mark.slow
def test_every_source_compiles_for_ios(tmp_path):
    zig = importlib.util.find_spec("ziglang") or missing("needs ziglang, from PyPI")
    headers = Path(zig.origin).parent / "lib/libc/include/any-darwin-any"
    sources = [
        x for x in (RUNTIME / "src").rglob("*.cc") if x.stem not in ("bare", "wasm", "windows")
    ]
    for source in sources:
        run(
            *(sys.executable, "-m", "ziglang", "c++", "-target", "aarch64-ios.13.0", "-std=c++17"),
            *("-O1", "-g0", "-fno-exceptions", "-DEF_ISA=neon", "-idirafter", headers),
            *(
                f"-I{RUNTIME / 'src'}",
                f"-I{RUNTIME / 'include'}",
                "-c",
                source,
                "-o",
                tmp_path / "o",
            ),
        )
        assert (tmp_path / "o").read_bytes()[:8].hex() == "cffaedfe0c000001"  # Mach-O, arm64


def test_the_module_map_gives_the_c_interface(tmp_path):
    require("clang-19")
    source = "@import Edgeflow;\nconst char* version(void) { return ef_version(); }\n"
    (tmp_path / "app.m").write_text(source)
    options = ["-fsyntax-only", "-fmodules", "-fmodules-cache-path=.", "-Werror"]
    assert run("clang-19", *options, f"-I{RUNTIME / 'include'}", "app.m", cwd=tmp_path) == ""
