"""`tf.autograph`: a look at how `ef.function` rewrites control flow, and a way to prevent that."""

from __future__ import annotations

import functools
import inspect
import textwrap
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from edgeflow.core.missing import Namespace, explain_missing_names

__all__ = ["experimental", "set_verbosity", "to_code"]

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def to_code(entity: Callable[..., object]) -> str:
    """The source of the function as it is rewritten."""
    from edgeflow.core.autograph.rewriting import rewritten  # malt is slow to import

    function = getattr(entity, "python_function", entity)
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function) or (result := rewritten(function)) is function:
        raise ValueError(f"{entity!r:.60} is not rewritten: give a function of yours with a source")
    return textwrap.dedent(inspect.getsource(result.__code__))


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """How much the rewriting logs, from nothing at 0 to everything at 10."""
    from malt.utils import ag_logging

    ag_logging.set_verbosity(level, alsologtostdout)


def _do_not_convert(func: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """The function and all that it calls are traced as they are."""

    # No function of edgeflow's is rewritten, and so none that this one calls.
    @functools.wraps(func)
    def plain(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        return func(*arguments, **keywords)

    return plain


experimental = Namespace("edgeflow.autograph.experimental", do_not_convert=_do_not_convert)

explain_missing_names(__name__)
