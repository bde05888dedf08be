"""The stages that keep the first complete pass, in memory or in a file.

They fill from a frozen pass, so that the contents do not depend on which pass came to fill them.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from edgeflow.data import cache_file
from edgeflow.data.elements import Element
from edgeflow.data.fingerprint import fingerprint
from edgeflow.data.stage import UNKNOWN_CARDINALITY, Pass, Step
from edgeflow_converter.base.files_in_use import open_replaceable
from edgeflow_runtime.paths import require_local

_SUFFIX = ".efcache"


def _ending_early(filling: Iterator[Element], count: int) -> Iterator[Element]:
    """Runs a filling pass to its end before giving out the last element.

    A reader that takes exactly all the elements, as `fit` does with `steps_per_epoch`, never asks
    for one more. Where their count is unknown, this has to read one element ahead.
    """
    if count != UNKNOWN_CARDINALITY:
        for number, element in enumerate(filling, 1):
            if number == count:
                next(filling, None)
            yield element
        return
    ahead = next(filling, None)
    while ahead is not None:
        element = ahead
        try:
            ahead = next(filling, None)
        except Exception:
            yield element  # a failure comes in its turn
            raise
        yield element


@dataclass(frozen=True, eq=False)
class MemoryCache(Step):
    # By the upstream's seeds, which restoring a checkpoint changes. It holds one entry at most.
    _kept: dict[tuple[int, ...], list[Element]] = field(default_factory=dict, compare=False)

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        seeds = tuple(run.keys[draws][0] for draws in self.upstream.all_draws())
        if (kept := self._kept.get(seeds)) is not None:
            return islice(kept, start, None)
        return islice(_ending_early(self._filling(run, seeds), self.cardinality()), start, None)

    def _filling(self, run: Pass, seeds: tuple[int, ...]) -> Iterator[Element]:
        elements = []
        for element in self.upstream.elements(run.frozen(), 0):
            elements.append(element)
            yield element
        self._kept.clear()
        self._kept[seeds] = elements


def cache_path(filename: str | os.PathLike[str]) -> Path:
    """With a suffix of ours, so that a rebuild can never replace some other file."""
    require_local(filename)
    name = os.path.expanduser(filename)
    if name.endswith(("/", os.sep)) or os.path.isdir(name):
        return Path(name, f"dataset{_SUFFIX}").absolute()
    return Path(name.removesuffix(_SUFFIX) + _SUFFIX).absolute()


@dataclass(frozen=True, eq=False)
class FileCache(Step):
    key: object
    path: Path = field(compare=False)
    _checked: set[tuple[int, ...]] = field(default_factory=set, compare=False)

    @cached_property
    def _fingerprint(self) -> bytes:
        return fingerprint(self)

    def _can_serve(self, file: BinaryIO) -> bool:
        status = os.fstat(file.fileno())
        version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if version not in self._checked:
            if flaw := cache_file.flaw(file, self._fingerprint):
                warnings.warn(f"the cache {self.path} {flaw}; rebuilding it", stacklevel=1)
                return False
            self._checked.add(version)
        return True

    def elements(self, run: Pass, start: int) -> Iterator[Element]:
        if self.path.exists():
            with open_replaceable(self.path) as file:
                if self._can_serve(file):
                    yield from cache_file.reading(file, start)
                    return
        upstream = self.upstream.elements(run.frozen(), 0)
        filling = cache_file.writing(self.path, self._fingerprint, upstream)
        yield from islice(_ending_early(filling, self.cardinality()), start, None)
