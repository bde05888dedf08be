"""Operators that the user defines. Every importer looks here before it looks in its own table."""

from __future__ import annotations

import inspect
import json
import keyword
import re
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.errors import ConversionError
from edgeflow_converter.ir import Value

NOT_TAKEN = ", which your definition does not take"

_used: ContextVar[set[str] | None] = ContextVar("used", default=None)


@dataclass(frozen=True)
class Definition:
    """`signature` is that of the user's function, and `compose` runs it on graph values."""

    name: str
    signature: inspect.Signature
    compose: Callable[[Sequence[object], Mapping[str, object]], list[Value]]

    def takes(self, attribute: str) -> bool:
        try:
            self.signature.bind_partial(**{attribute: None})
        except TypeError:
            return False
        return True

    def apply(
        self, inputs: Sequence[object], attributes: Mapping[str, object], result_count: int
    ) -> list[Value]:
        """Inputs and attributes are graph values or plain Python. None is an input left out."""
        try:
            self.signature.bind(*inputs, **attributes)
        except TypeError as error:
            raise ConversionError(
                f"your definition does not fit the node's {len(inputs)} inputs and its "
                f"attributes ({', '.join(attributes) or 'none'}): {error}"
            ) from None
        results = self.compose(inputs, attributes)
        if len(results) != result_count:
            raise ConversionError(
                f"your definition gives {len(results)} results, and the node has {result_count}"
            )
        if (used := _used.get()) is not None:
            used.add(self.name)
        return results


# By the name under which an importer's message lists the operator.
DEFINITIONS: dict[str, Definition] = {}


@contextmanager
def definitions_used() -> Iterator[set[str]]:
    """Collects the names of the definitions that are applied in this block."""
    used: set[str] = set()
    token = _used.set(used)
    try:
        yield used
    finally:
        _used.reset(token)


def _is_parameter(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def how_to_define(
    name: str, inputs: Sequence[str], attributes: Mapping[str, object], result_count: int
) -> str:
    """The outline of a definition for one node, given its inputs' names and its attributes."""
    names = [*inputs, *attributes]
    parameters = [
        each if _is_parameter(each) and names.count(each) == 1 else f"input_{place}"
        for place, each in enumerate(inputs)
    ]
    if keywords := list(filter(_is_parameter, attributes)):
        parameters += ["*", *keywords]
    if len(keywords) < len(attributes):
        parameters.append("**attributes")
    function = re.sub(r"\W+", "_", name).lower()
    values = ", ".join(
        f"{key}={reprlib.repr(value)}" for key, value in attributes.items() if value is not ...
    )
    example = f"  # in this model, {one_line(values)}" if values else ""
    return f"""\
To define an operator yourself, compose it from edgeflow's functions before you convert, or in a
Python file that you name with --operators:
  import edgeflow as ef
  @ef.custom_operator({json.dumps(name)})
  def {function if _is_parameter(function) else "operator"}({", ".join(parameters)}):
      return {", ".join(["..."] * result_count)}{example}"""
