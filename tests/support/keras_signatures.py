"""The arguments of the public functions, classes and methods of a `keras`, as plain data."""

import inspect
from functools import reduce

MODULES = [
    "activations", "backend", "callbacks", "constraints", "initializers", "layers", "losses",
    "metrics", "models", "ops", "optimizers", "optimizers.schedules", "random", "regularizers",
    "saving", "utils",
]  # fmt: skip
# Of other classes, only the constructor and these methods are the user's to call.
BASE_CLASSES = ("Callback", "Layer", "Loss", "Metric", "Model", "Optimizer", "Sequential")
METHODS = ("adapt", "call", "update_state")
REQUIRED = "required"


def plain(default):
    """Defaults that mean the same look the same: 2 and (2, 2), 0 and 0.0, "" and None."""
    if default is inspect.Parameter.empty:
        return REQUIRED
    if isinstance(default, tuple) and len(set(default)) == 1:
        return plain(default[0])
    if isinstance(default, tuple):
        return list(map(plain, default))
    if isinstance(default, str):
        return default.lower() or None
    return default if isinstance(default, int | float | None) else "an object"


def described(function):
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    named = [p for p in named if p.name != "self"]
    return {
        "positional": [p.name for p in named if p.kind is p.POSITIONAL_OR_KEYWORD],
        "defaults": {p.name: plain(p.default) for p in named},
    }


def public_things(keras):
    for path in MODULES:
        module = reduce(getattr, path.split("."), keras)
        for name in getattr(module, "__all__", dir(module)):
            if not name.startswith("_") and callable(thing := getattr(module, name)):
                yield f"{path}.{name}", thing


def signatures(keras):
    found = {}
    for name, thing in public_things(keras):
        if not isinstance(thing, type):
            found[name] = described(thing)
            continue
        found[name] = described(thing.__init__)
        is_base = thing.__name__ in BASE_CLASSES
        for member, method in inspect.getmembers(thing, inspect.isroutine):
            if member in METHODS or (is_base and not member.startswith("_")):
                found[f"{name}.{member}"] = described(method)
    return found
