"""Steps written for version 0.1, which got inputs without targets in a tuple of one.

Keras gives them bare, and then `data[0]` would silently be the first row.
"""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Callable

from edgeflow.core.autograph import as_traced
from edgeflow.keras.engine.configuration import is_builtin


def _taken_apart(node: ast.AST) -> str | None:
    """The variable that this piece of code treats as a tuple that may have just one item."""
    match node:
        case ast.Subscript(ast.Name(name), ast.Constant(0)):
            return name
        case ast.Starred(ast.Name(name), ast.Load()):
            return name
        case ast.Assign([ast.Tuple(targets) | ast.List(targets)], ast.Name(name)):
            needed = sum(not isinstance(target, ast.Starred) for target in targets)
            return name if needed <= 1 else None
    return None


def _takes_a_tuple_apart(step: Callable[[object], object]) -> bool:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(step)))
    except (OSError, TypeError, SyntaxError):
        return False
    batch = next(iter(inspect.signature(step).parameters), "")
    return batch in map(_taken_apart, ast.walk(tree))


def as_expected(step: Callable[[object], object]) -> Callable[[object], object]:
    """The step, given a tuple if it says `data[0]`, `*data`, `(x,) = data` or `x, *rest = data`."""
    if is_builtin(step) or not _takes_a_tuple_apart(step):
        return step
    return lambda batch: as_traced(step)(batch if isinstance(batch, tuple | list) else (batch,))
