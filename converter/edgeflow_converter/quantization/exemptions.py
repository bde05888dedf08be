"""`keep_float`: the layers that the user names, by pattern, to be left in float."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Program
from edgeflow_converter.quantization import layers


def layers_matching(program: Program, patterns: Sequence[str]) -> frozenset[str]:
    return names_matching(dict.fromkeys(map(layers.name_of, layers.all_nodes(program))), patterns)


def names_matching(names: Collection[str], patterns: Sequence[str]) -> frozenset[str]:
    """A pattern is a name, or has the wildcards of a shell. Each must match something."""
    found: set[str] = set()
    for pattern in patterns:
        matching = [name for name in names if name == pattern or fnmatchcase(name, pattern)]
        if not matching:
            nearest = difflib.get_close_matches(pattern, names, cutoff=0)
            listed = ", ".join(f'"{name}"' for name in nearest) or "none"
            raise ConversionError(
                f'keep_float (--keep-float) has "{pattern}", which matches no layer; the nearest '
                f"are {listed}. Layers that are fused go by the name of the one with the weights"
            )
        found.update(matching)
    return frozenset(found)
