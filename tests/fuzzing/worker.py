"""The process that reads damaged files, under caps on time and memory. campaign.py starts it."""

import contextlib
import hashlib
import importlib
import json
import random
import resource
import shutil
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

from fuzzing.damage import Script

# For one case. Processor time, so that a busy machine fails nothing.
MOST_SECONDS = 10
MOST_BYTES = 1 << 30
SCRIPT_BYTES = 96


class TooSlow(BaseException):
    """Not an Exception, which a reader might turn into a refusal."""


def _raise_too_slow(*_):
    raise TooSlow


def _lower(limit, value):
    resource.setrlimit(limit, (value, resource.getrlimit(limit)[1]))


@contextlib.contextmanager
def capped():
    """The timer stops Python code. A loop in a library outlasts it, so the limit ends that."""
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    _lower(resource.RLIMIT_AS, pages * resource.getpagesize() + MOST_BYTES)
    _lower(resource.RLIMIT_CPU, int(time.process_time()) + 2 * MOST_SECONDS)
    signal.signal(signal.SIGPROF, _raise_too_slow)
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        for limit in resource.RLIMIT_AS, resource.RLIMIT_CPU:
            _lower(limit, resource.getrlimit(limit)[1])


def _behind(error):
    while error:
        yield error
        error = error.__cause__ or error.__context__


def fault_in(target, folder):
    """Gives "read" or "refused", or else the exception that should not have been."""
    try:
        with capped():
            target.read(folder)
    except target.refusal as error:
        # Without the cap, it would have taken that memory first.
        return next((x for x in _behind(error) if isinstance(x, MemoryError)), "refused")
    except (Exception, TooSlow) as error:
        return error
    return "read"


def keep_finding(work, kind, report):
    """Keeps the first case of each kind."""
    folder = work / "findings" / hashlib.sha1(kind.encode()).hexdigest()[:8]
    if not folder.exists():
        shutil.copytree(work / "case", folder)
        (folder / "report.txt").write_text(f"{kind}\n{report}", errors="replace")


class Fuzzer:
    def __init__(self, group, work, thorough):
        self.work, self.counts = work, Counter()
        targets = importlib.import_module(f"fuzzing.{group}").TARGETS
        self.targets = [target(self._emptied("seed"), thorough) for target in targets]

    def _emptied(self, name):
        shutil.rmtree(self.work / name, ignore_errors=True)
        (self.work / name).mkdir(parents=True)
        return self.work / name

    def _laid_out(self, files, target):
        case = self._emptied("case")
        (case / "target.txt").write_text(type(target).__name__)
        (case / "files").mkdir()
        for name, content in files.items():
            (case / "files" / name).write_bytes(content)
        return case / "files"

    def attempt(self, target, files):
        name, outcome = type(target).__name__, fault_in(target, self._laid_out(files, target))
        if isinstance(outcome, BaseException):
            frames = traceback.extract_tb(outcome.__traceback__)
            place = next((x for x in reversed(frames) if "edgeflow" in x.filename), frames[-1])
            kind = f"{name}: {type(outcome).__name__} in {Path(place.filename).name}, {place.name}"
            self._laid_out(files, target)  # reading may have changed them
            keep_finding(self.work, kind, "".join(traceback.format_exception(outcome)))
            outcome = "faults"
        self.counts[f"{name} {outcome}"] += 1
        self.counts["processor seconds"] = round(time.process_time())
        (self.work / "counts.json").write_text(json.dumps(self.counts))

    def follow(self, content):
        script = Script(content)
        target = script.pick(self.targets)
        self.attempt(target, target.damaged(script))


def run_seeded(group, work, count):
    fuzzer, generator = Fuzzer(group, work, thorough=False), random.Random(group)
    for _ in range(int(count)):
        fuzzer.follow(generator.randbytes(SCRIPT_BYTES))


def run_guided(group, work, seconds):
    import atheris

    ours = ["edgeflow", "edgeflow_converter"]
    with atheris.instrument_imports(include=ours, enable_loader_override=False):
        fuzzer = Fuzzer(group, work, thorough=True)
        for _ in range(40):  # these import the rest of the readers
            fuzzer.follow(random.randbytes(SCRIPT_BYTES))
    (work / "corpus").mkdir(exist_ok=True)
    options = [f"-max_total_time={seconds}", f"-max_len={SCRIPT_BYTES}", "-len_control=0"]
    # `capped` has the limits. libFuzzer's own count waiting time, and stop at the first finding.
    options += ["-timeout=3600", "-rss_limit_mb=0", f"-artifact_prefix={work}/"]

    def follow(content):
        fuzzer.follow(content + random.Random(content).randbytes(SCRIPT_BYTES))

    atheris.Setup([sys.argv[0], str(work / "corpus"), *options], follow)
    atheris.Fuzz()


def run_again(group, work, finding):
    fuzzer, finding = Fuzzer(group, work, thorough=False), Path(finding)
    name = (finding / "target.txt").read_text()
    (target,) = (each for each in fuzzer.targets if type(each).__name__ == name)
    fuzzer.attempt(target, {file.name: file.read_bytes() for file in (finding / "files").iterdir()})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    mode, group, work, amount = sys.argv[1:]
    {"seeded": run_seeded, "guided": run_guided, "again": run_again}[mode](
        group, Path(work), amount
    )
