"""Jobs of several processes on this machine, against the same scripts run by one."""

import os
import pickle
import shutil
import subprocess
import sys
import sysconfig

import numpy as np
import pytest

import edgeflow as ef
from support import distributed_programs as programs

pytest.importorskip("mpi4py")
MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec")
pytestmark = pytest.mark.skipif(not MPIEXEC, reason="there is no mpiexec")

EXACT = [
    *("fit_arrays", "fit_dataset", "fit_masked_and_summed", "fit_own_step"),
    *("traced_loop", "loop_of_free_sizes", "eager_loop"),
]


def launch(ranks, folder, *names, fault=""):
    command = [MPIEXEC, "-n", str(ranks), sys.executable, programs.__file__, folder, *names]
    environment = os.environ | {"FAULT": fault}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


def results_of(ranks, folder, *names):
    done = launch(ranks, folder, *names)
    assert done.returncode == 0, done.stderr
    return [pickle.loads((folder / f"results_{rank}").read_bytes()) for rank in range(ranks)]


def assert_close(shared, alone):
    for got, wanted in zip(ef.nest.flatten(shared), ef.nest.flatten(alone), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5)


@pytest.fixture(scope="module", params=[2, 4])
def job(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    return folder, results_of(request.param, folder, *EXACT, "fit_with_statistics_and_files")


@pytest.mark.parametrize("name", EXACT)
def test_workers_end_with_the_weights_and_metrics_of_one_process(job, name, tmp_path):
    assert_close(job[1][0][name], programs.run(name, tmp_path))


def test_all_workers_end_with_the_same_bytes(job):
    chief, *others = job[1]
    for other in others:
        np.testing.assert_equal(other, chief)


def test_only_the_chief_writes(job):
    written = {path.relative_to(job[0]).parts[:2] for path in job[0].glob("files_*/*")}
    assert written == {("files_0", name) for name in ("model.keras", "log.csv", "board", "steps")}


@pytest.mark.slow
def test_workers_train_on_xla(tmp_path):
    pytest.importorskip("jax")
    shared = results_of(2, tmp_path, "fit_on_xla")[0]["fit_on_xla"]
    assert_close(shared, programs.run("fit_arrays", tmp_path))


@pytest.mark.parametrize(
    ("fault", "message"), [("raise", "of this worker's own"), ("exit", "exited early")]
)
def test_a_worker_that_leaves_ends_the_job(tmp_path, fault, message):
    done = launch(2, tmp_path, "fit_with_backups", fault=fault)
    assert done.returncode != 0
    assert message in done.stderr


def test_a_killed_job_resumes_to_the_bytes_of_one_that_was_not(tmp_path):
    def finish():
        return results_of(2, tmp_path, "fit_with_backups")[1]["fit_with_backups"]

    steps, *unbroken = finish()
    assert launch(2, tmp_path, "fit_with_backups", fault="kill").returncode != 0
    remaining, *resumed = finish()
    assert (steps, remaining) == (12, 6)
    np.testing.assert_equal(resumed[1], unbroken[1])
    assert_close(resumed[0], unbroken[0])


def test_a_launch_without_mpi_says_what_to_install():
    script = (
        "import sys; sys.modules['mpi4py'] = None\n"
        "import edgeflow as ef; ef.distribute.MultiWorkerMirroredStrategy()"
    )
    environment = os.environ | {"PMI_SIZE": "2"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert b'pip install "mpi4py' in done.stderr
