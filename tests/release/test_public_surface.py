"""What programs may rely on is pinned in public_surface.txt, since it has to work for good.

After adding a name on purpose, run this file to write the list anew. A released line may gain
optional arguments, but is never taken out.
"""

import enum
import importlib
import inspect
import re
from pathlib import Path

import typer

import edgeflow.cli

PINNED = Path(__file__).with_name("public_surface.txt")
RUNTIME = Path(__file__).parents[2] / "runtime"
# Members that only the packages' own modules call.
INTERNAL = {
    "agree", "apply_locally", "array", "bind", "broadcast", "buffer", "checkpoint_state",
    "contents", "family", "fetch", "inference_function", "initial_slot_value", "is_random_state",
    "known", "move", "note_read", "overwrite", "prepare", "priority", "record", "resident",
    "restore_checkpoint_state", "rows", "share_order", "slot", "slot_groups", "snapshot",
    "step_size", "sum", "sum_gradients", "Tensor.read", "Tensor.trace", "tracks", "weighted_mean",
    "stand_in", "write_next", "inlined", "with_rows",
}  # fmt: skip


def is_ours(thing):
    return (getattr(thing, "__module__", None) or "").startswith("edgeflow")


def parameters(function):
    try:
        given = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return ""

    def plain(parameter):
        simple = isinstance(parameter.default, int | float | str | tuple | None)
        default = parameter.default if simple or parameter.default is parameter.empty else ...
        return parameter.replace(annotation=parameter.empty, default=default)

    listed = str(inspect.Signature([plain(p) for p in given if p.name != "self"]))
    return listed.replace("Ellipsis", "...")


def members(name, kind, seen):
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member}" for member in kind.__members__)
        return
    for base in filter(is_ours, kind.__mro__):
        # Each is listed once, under the first public class that has it. Fields are arguments too.
        for key, member in sorted(vars(base).items()):
            hidden = key.startswith("_") or INTERNAL & {key, f"{kind.__name__}.{key}"}
            overrides = any(hasattr(other, key) for other in base.__mro__[1:])
            if not hidden and not overrides and seen.setdefault((base, key), name) == name:
                if isinstance(member, property):
                    yield f"{name}.{key}"
                elif inspect.isroutine(member):
                    yield f"{name}.{key}{parameters(getattr(base, key))}"


def python_names(name, thing, seen):
    if inspect.ismodule(thing):
        if thing in seen:
            yield f"{name} = {seen[thing]}"
            return
        seen[thing] = name
        # These come last, so that the members they share stay listed under a released class.
        later = re.compile(r"ConvLSTM.*|.*_initializer").fullmatch
        for key in sorted(thing.__all__, key=lambda key: (bool(later(key)), key)):
            yield from python_names(f"{name}.{key}", getattr(thing, key), seen)
    elif inspect.isclass(thing):
        yield name + ("" if issubclass(thing, enum.Enum) else parameters(thing))
        yield from members(name, thing, seen)
    else:
        yield name + (parameters(thing) if callable(thing) else "")


def commands():
    for name, command in sorted(typer.main.get_command(edgeflow.cli.app).commands.items()):
        flags = [flag for p in command.params for flag in (*p.opts, *p.secondary_opts)]
        yield from (f"edgeflow {name} {flag}" for flag in flags)


def c_declarations():
    header = re.sub(
        r"/\*.*?\*/|//[^\n]*", "", (RUNTIME / "include/edgeflow.h").read_text(), flags=re.S
    )
    body = re.sub(r'^\s*#.*|extern "C" \{', "", header, flags=re.M)
    for declaration in re.findall(r"(?:[^;{}]|\{[^}]*\})+;", body):
        yield " ".join(declaration.split())


def surface():
    seen = {}
    packages = ("edgeflow_runtime", "edgeflow_converter", "edgeflow")
    names = [line for n in packages for line in python_names(n, importlib.import_module(n), seen)]
    return [*names, *commands(), *c_declarations()]


def test_the_public_surface_is_the_pinned_one():
    pinned, present = set(PINNED.read_text().splitlines()), set(surface())
    assert sorted(pinned - present) == [], "these were changed or removed"
    assert sorted(present - pinned) == [], "these are new"


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
