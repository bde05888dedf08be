"""As near to Android and iOS as a Linux machine gets. Both compile with Clang."""

import pytest

from support.device_models import small_jobs
from support.native_builds import RUNTIME, run
from support.targets import EVERY_CORE, Target
from support.tile_jobs import tile_jobs
from support.toolchains import require


@pytest.mark.slow
@pytest.mark.parametrize("core", EVERY_CORE)
def test_clangs_arm64_code_gives_the_same_bytes(core, tmp_path):
    target = Target("arm64-clang", EVERY_CORE[core].emulator)
    assert target.run("simd_test").startswith("neon")
    assert target.differences(small_jobs() + tile_jobs(), tmp_path) == []


def test_the_module_map_gives_the_c_interface(tmp_path):
    require("clang-19")
    source = "@import Edgeflow;\nconst char* version(void) { return ef_version(); }\n"
    (tmp_path / "app.m").write_text(source)
    options = ["-fsyntax-only", "-fmodules", "-fmodules-cache-path=.", "-Werror"]
    assert run("clang-19", *options, f"-I{RUNTIME / 'include'}", "app.m", cwd=tmp_path) == ""
