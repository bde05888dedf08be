"""An entry that is incomplete or wrong fails when it is made, which is at import."""

import dataclasses

import pytest

from edgeflow_converter import primitives as p
from edgeflow_converter.ir import Primitive

FACTS = ["kind", "axes", "native_dtypes", "numpy_exact", "integer_form", "layouts", "in_place"]


@pytest.mark.parametrize("missing", FACTS)
def test_every_fact_is_required(missing):
    facts = {name: getattr(p.softmax, name) for name in FACTS if name != missing}
    with pytest.raises(TypeError, match=missing):
        Primitive("another", 999, p.softmax.rule, p.softmax.reference, **facts)


def test_a_fact_must_name_an_operand_that_exists():
    with pytest.raises(TypeError, match="another has no operand weights"):
        dataclasses.replace(p.softmax, name="another", opcode=999, in_place=("weights",))


def test_an_opcode_is_used_once():
    with pytest.raises(ValueError, match="opcode 66 is taken"):
        dataclasses.replace(p.softmax, name="another")
