"""Seeded random applications of primitives, for tests/test_primitives.py.

Each `cases_*.py` beside this file registers generators with `@cases(primitive, ...)`. A generator
takes a `Draw` and the primitive, and gives one `Case`.
"""

import importlib
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edgeflow_converter.ir.types import DTYPES

GENERATORS = {}
# Around the widths of the vector registers, and the sizes of the tiles made of them.
EDGES = (7, 8, 9, 15, 16, 17, 23, 24, 25, 31, 32, 33, 47, 48, 49, 63, 64, 65)


@dataclass
class Case:
    """`fixed` lists the operands whose shapes cannot be free, `constant` those that must be known,
    and `sizes` those whose values decide a shape.

    Float results may be off by `ulps` of themselves, plus `spread` ulps of the largest result,
    which allows for the order of a sum. Integer results may be off by `steps`.
    """

    operands: list
    attributes: dict = field(default_factory=dict)
    fixed: tuple = ()
    constant: tuple = ()
    sizes: tuple = ()
    ulps: float = 0
    spread: float = 0
    steps: int = 0


def cases(*primitives):
    def register(generator):
        GENERATORS.update(dict.fromkeys(primitives, generator))
        return generator

    return register


class Draw:
    """The random choices of case number `index`.

    A `smooth` case is for finite differences: small, in float64 where it can be, and finite.
    """

    def __init__(self, name, index, smooth=False):
        self.random = np.random.default_rng([zlib.crc32(name.encode()), index, smooth])
        self.index, self.smooth = index, smooth
        # Enough elements for the runtime to share the work between threads.
        self.large = not smooth and index % 8 == 1

    def choice(self, options):
        options = list(options)
        return options[self.random.integers(len(options))]

    def in_turn(self, options):
        """Every option comes up, given as many cases."""
        options = list(options)
        return options[self.index % len(options)]

    def chance(self, probability=0.5):
        return bool(self.random.random() < probability)

    def integer(self, low, high):
        """From low to high, both included."""
        return int(self.random.integers(low, high + 1))

    def dtype(self, kinds):
        """Each of the kinds' types in turn. float32 has the tuned kernels, so every other turn."""
        if "f" in kinds and (self.smooth or self.index % 2):
            return np.dtype(np.float64 if self.smooth else np.float32)
        options = [dtype for dtype in DTYPES if dtype.kind in kinds]
        return options[(self.index // 2 if "f" in kinds else self.index) % len(options)]

    def size(self, least=0):
        if least == 0 and not self.large and self.chance(0.04):
            return 0
        return self.integer(max(least, 1), max(least, 4))

    def wide(self, least=0):
        """The size of an axis that kernels vectorise or tile."""
        if self.large:
            return self.choice(EDGES[-6:]) + self.choice([0, 64, 192])
        return self.size(least) if self.smooth or self.chance(0.3) else self.choice(EDGES)

    def shape(self, least_rank=0, most_rank=4, least=0):
        if self.large:
            rank = min(max(least_rank, 3), most_rank)
            return (*[3] * (rank - 2), self.wide(), self.choice(EDGES) + 320)[-rank:]
        sizes = [self.size(least) for _ in range(self.integer(least_rank, most_rank))]
        if sizes:
            sizes[self.choice([-1, self.integer(0, len(sizes) - 1)])] = self.wide(least)
        return tuple(sizes)

    def stretching_to(self, shape):
        """A shape that broadcasts to this one."""
        if self.chance(0.4):
            return tuple(shape)
        return tuple(1 if self.chance(0.3) else n for n in shape[self.integer(0, len(shape)) :])

    def array(self, shape, dtype, *, special=False):
        """With `special`, some elements are the type's extremes, zeros, infinities and NaN."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.random.random(shape) < 0.5)
        if dtype.kind == "f":
            limits = np.finfo(dtype)
            array = np.asarray(self.random.standard_normal(shape)).astype(dtype)
            rare = [0, -0.0, 1, -1, 0.5, 2.5, -1.5, 20, -20, 100, -100, np.inf, -np.inf, np.nan]
            rare += [limits.max, limits.min, limits.tiny, limits.smallest_subnormal]
        else:
            limits = np.iinfo(dtype)
            array = np.asarray(self.random.integers(max(limits.min, -9), 10, shape)).astype(dtype)
            rare = [limits.min, limits.max, limits.max - 1, limits.bits, limits.bits - 1, 100]
        if not special or self.smooth:
            return array
        picks = np.array(rare, dtype)[self.random.integers(len(rare), size=shape)]
        return np.where(self.random.random(shape) < 0.3, picks, array)

    def indices(self, shape, size):
        dtype = self.choice([np.int32, np.int64])
        return np.asarray(self.random.integers(-size, size, shape)).astype(dtype)

    def optional(self, shape, dtype):
        return self.array(shape, dtype) if self.chance() else None


def sizes(values):
    return np.array(values, np.int64)


def generator_for(primitive):
    for path in Path(__file__).parent.glob("cases_*.py"):
        importlib.import_module(f"support.{path.stem}")
    return GENERATORS.get(primitive)
