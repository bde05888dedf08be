"""The gradient of a primitive that has no rule of its own, through its entry's `formula`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from edgeflow.autodiff.backward import RULES, Step
from edgeflow.autodiff.tape import pull_back
from edgeflow_converter.primitives import TABLE


def through_formula(step: Step, upstream: Sequence[Any], wanted: Sequence[bool]) -> list[Any]:
    def results(*operands: object) -> Sequence[Any]:
        assert step.primitive.formula
        found = step.primitive.formula(*operands, **step.attributes)
        return found if step.primitive.multiple else [found]

    return pull_back(results, step.operands, upstream, wanted)


for _primitive in TABLE.values():
    if _primitive.formula:
        RULES.setdefault(_primitive, through_formula)
