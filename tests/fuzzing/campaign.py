"""Fuzzes the Python readers of our files: a damaged one must be read or refused, and quickly.

    PYTHONPATH=tests python -m fuzzing.campaign GROUP FOLDER --minutes 15    guided, with atheris
    PYTHONPATH=tests python -m fuzzing.campaign GROUP FOLDER --cases 500     seeded

FOLDER/findings keeps a case of each kind of fault; `--again` runs those once more.
The guided run needs `pip install atheris`. Linux only.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from fuzzing.worker import keep_finding

GROUPS = ("checkpoints", "cache", "models")


def work_once(mode, group, work, amount):
    """Runs one worker, whose death is a finding too. Gives its counts."""
    counts = work / "counts.json"
    counts.unlink(missing_ok=True)
    command = [sys.executable, "-X", "faulthandler", "-m", "fuzzing.worker"]
    result = subprocess.run(
        [*command, mode, group, work, str(amount)],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode:
        if not (work / "case").exists():
            raise RuntimeError(f"the worker did not start:\n{result.stderr[-4000:]}")
        target = (work / "case/target.txt").read_text()
        kind = f"{target}: the process ended with {result.returncode}"
        keep_finding(work, kind, result.stderr[-4000:])
    shutil.rmtree(work / "case", ignore_errors=True)
    found = Counter(json.loads(counts.read_text()) if counts.exists() else {})
    return found + Counter(deaths=bool(result.returncode))


def reports_in(work):
    return [f"{x.parent}\n{x.read_text()}" for x in sorted(work.glob("findings/*/report.txt"))]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("group", choices=GROUPS)
    parser.add_argument("folder", type=Path)
    amount = parser.add_mutually_exclusive_group(required=True)
    amount.add_argument("--minutes", type=float)
    amount.add_argument("--cases", type=int)
    amount.add_argument("--again", action="store_true")
    options = parser.parse_args()
    work, counts = options.folder.resolve(), Counter()
    work.mkdir(parents=True, exist_ok=True)
    if options.again:
        shutil.rmtree(work / "earlier", ignore_errors=True)
        for finding in (work / "findings").rename(work / "earlier").iterdir():
            counts += work_once("again", options.group, work, finding)
    elif options.cases:
        counts = work_once("seeded", options.group, work, options.cases)
    else:
        end = time.monotonic() + 60 * options.minutes
        while (left := int(end - time.monotonic())) > 0:
            counts += work_once("guided", options.group, work, left)
    print(*reports_in(work), *sorted(f"{name}: {n}" for name, n in counts.items()), sep="\n")
    return 1 if reports_in(work) else 0


if __name__ == "__main__":
    sys.exit(main())
