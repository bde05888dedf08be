"""What the released versions of each op hold. Anything that is added needs a `Since`.

op_contract.txt changes only at a release, which raises LATEST_RELEASED_VERSION with it.
"""

from pathlib import Path

from edgeflow_converter.ir.signature import Choice
from edgeflow_converter.primitives import TABLE

RELEASED = (Path(__file__).parent / "op_contract.txt").read_text().splitlines()
LATEST_RELEASED_VERSION = 1


def contract():
    """A line for each op, each enum and the steps of fused_elementwise, without what is later."""

    def released(specs):
        return [name for name, spec in specs.items() if spec.since <= LATEST_RELEASED_VERSION]

    lines, by_opcode = {}, sorted(TABLE.values(), key=lambda primitive: primitive.opcode)
    for op in by_opcode:
        types = {name: op.attributes[name].type for name in released(op.attributes)}
        parameters = [*released(op.operands), *(f"{n}: {t.__name__}" for n, t in types.items())]
        lines[f"{op.opcode} {op.name}"] = ", ".join(parameters)
        for choice in (each for each in types.values() if issubclass(each, Choice)):
            values = (f"{name} {choice[name].value}" for name in released(choice.__members__))
            lines[choice.__name__] = ", ".join(values)
    steps = (op for op in by_opcode if op.fusible and op.fusible_since <= LATEST_RELEASED_VERSION)
    lines["fused steps"] = ", ".join(op.name for op in steps)
    return lines


def test_released_versions_of_ops_have_not_changed():
    released = dict(line.split(" = ") for line in RELEASED)
    assert {name: contract().get(name) for name in released} == released
