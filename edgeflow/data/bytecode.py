"""What the bytecode of a user's function tells: which names it uses, and which it changes."""

from __future__ import annotations

import dis
import functools
import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Set
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType

_MUTATING_METHODS = {
    "append", "add", "extend", "update", "pop", "insert", "setdefault", "clear", "write",
}  # fmt: skip
_OTHER_MUTATING_METHODS = {"remove", "discard", "popitem", "sort", "reverse", "fill"}
_IN_PLACE_INSTRUCTIONS = {
    "STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR", "DELETE_SUBSCR", "DELETE_ATTR",
}  # fmt: skip
_ASSIGNMENTS = {"STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"}
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")


def is_standard_or_ours(module_name: str | None) -> bool:
    package = (module_name or "__main__").partition(".")[0]
    return package in sys.stdlib_module_names or package.startswith("edgeflow")


@functools.cache
def is_user_module(module_name: str | None) -> bool:
    """Whether the module is part of the user's program, and not of an installed package."""
    if is_standard_or_ours(module_name):
        return False
    if module_name in (None, "__main__"):
        return True
    path = getattr(sys.modules.get(module_name), "__file__", None) or ""
    if {"site-packages", "dist-packages"}.intersection(Path(path).parts):
        return False
    folders = (sysconfig.get_path("purelib"), site.getusersitepackages(), *site.getsitepackages())
    return not os.path.realpath(path).startswith(tuple(map(os.path.realpath, folders)))


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _instructions(function: FunctionType) -> list[dis.Instruction]:
    return [step for code in _nested_code(function.__code__) for step in dis.get_instructions(code)]


def used_names(function: FunctionType) -> set[str]:
    """The globals and the attributes that the function mentions."""
    return {name for code in _nested_code(function.__code__) for name in code.co_names}


def loaded_globals(function: FunctionType) -> set[str]:
    """The builtins among them too."""
    return {step.argval for step in _instructions(function) if step.opname == "LOAD_GLOBAL"}


def attributes_of(function: FunctionType, name: str) -> set[str]:
    """The attributes in `name.attribute`. Any other use of the name gives an empty one."""
    steps = _instructions(function)
    return {
        str(then.argval) if then.opname in ("LOAD_ATTR", "LOAD_METHOD") else ""
        for step, then in pairwise(steps)
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and step.argval == name
    }


def imports_or_catches(function: FunctionType) -> bool:
    """Whether it has an `import`, a `try` or a `with`."""
    return any(step.opname in ("IMPORT_NAME", "PUSH_EXC_INFO") for step in _instructions(function))


def assigned_globals(function: FunctionType) -> set[str]:
    steps = _instructions(function)
    return {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "DELETE_GLOBAL")}


def assigned_nonlocals(function: FunctionType) -> set[str]:
    stored = {step.argval for step in _instructions(function) if step.opname == "STORE_DEREF"}
    return stored.intersection(function.__code__.co_freevars)


def _is_mutating_method(step: dis.Instruction, names: Set[str]) -> bool:
    return step.opname in ("LOAD_METHOD", "LOAD_ATTR") and step.argval in names


def changes_objects(function: FunctionType) -> bool:
    """Whether the function sets an item or an attribute, or calls a method such as `append`."""
    methods = _MUTATING_METHODS | _OTHER_MUTATING_METHODS
    return any(
        step.opname in _IN_PLACE_INSTRUCTIONS or _is_mutating_method(step, methods)
        for step in _instructions(function)
    )


def changed_names(function: FunctionType) -> set[str]:
    """The names in `name = x`, `name.append(x)`, `name[key] = x` and `name[key] += x`."""
    steps = _instructions(function)
    changed = {step.argval for step in steps if step.opname in _ASSIGNMENTS}
    for target, second, third in zip(steps, steps[1:], steps[2:], strict=False):
        # `name[key] += x` starts by duplicating its two operands.
        sets_item = second.opname.startswith("LOAD") and (
            third.opname == "STORE_SUBSCR" or (third.opname, third.arg) == ("COPY", 2)
        )
        calls_mutator = _is_mutating_method(second, _MUTATING_METHODS)
        if target.opname.startswith("LOAD") and (sets_item or calls_mutator):
            changed.add(str(target.argval))
    return changed


def user_members(kind: type) -> dict[str, object]:
    """What the user's own classes among `kind` and its bases define."""
    bases = (base for base in reversed(kind.__mro__) if is_user_module(base.__module__))
    skipped = ("__module__", "__dict__", "__weakref__", "__firstlineno__", "__dataclass_fields__")
    return {name: x for base in bases for name, x in vars(base).items() if name not in skipped}


def reachable_methods(kind: type, names: Set[str]) -> list[FunctionType]:
    """The user's methods that code may run on an instance, if it mentions only these names.

    They are those that it names, those such as `__call__` that need no name, and all they call.
    """
    methods = {}
    for name, member in user_members(kind).items():
        function = member.fget if isinstance(member, property) else member
        function = (
            function.__func__ if isinstance(function, staticmethod | classmethod) else function
        )
        if isinstance(function, FunctionType) and name not in _CONSTRUCTORS:
            methods[name] = function
    reached = [methods.pop(n) for n in list(methods) if n in names or n.startswith("__")]
    for method in reached:  # which grows on the way
        reached += [methods.pop(name) for name in sorted(used_names(method) & methods.keys())]
    return reached
