"""Objects described by their constructors' arguments, in the JSON form that Keras stores.

A stored name is only ever looked up among our classes and those that the caller gave. Nothing that
a file names is imported or run.
"""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np

from edgeflow.keras.engine.foreign_options import honoured

_Class = TypeVar("_Class", bound=type)
_Named = TypeVar("_Named", bound=Callable[..., object])
_builtins: dict[str, dict[str, Any]] = {}
_registered: dict[str, Any] = {}
_given: ContextVar[Mapping[str, Any]] = ContextVar("custom_objects")


def snake_case(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()


class Configurable:
    """Remembers how it was made, so that a subclass can be saved without writing `get_config`."""

    family: ClassVar[str]  # the module of Keras that has such classes
    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        instance = super().__new__(cls)
        instance._arguments = (args, kwargs) if not is_builtin(cls) else ((), {})
        return instance

    def get_config(self) -> dict[str, Any]:
        if is_builtin(type(self)):
            return {name: getattr(self, name) for name in _stored_fields(type(self))}
        args, kwargs = self._arguments
        names = list(inspect.signature(type(self).__init__).parameters)[1:]
        return {**dict(zip(names, args, strict=False)), **kwargs}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        if is_builtin(cls):
            config = honoured(cls, config, inspect.signature(cls.__init__).parameters)
        return cls(**{name: deserialize(value) for name, value in config.items()})


def is_builtin(thing: object) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("edgeflow.")


def overrides(thing: object, method: str) -> bool:
    """Whether the method is the user's."""
    return not is_builtin(getattr(type(thing), method))


def _config_to_store(thing: Configurable) -> Mapping[str, object]:
    """Keras hands an overriding `get_config` no remembered arguments, so one may repeat them."""
    try:
        return thing.get_config()
    except TypeError as error:
        if "multiple values for keyword argument" not in str(error):
            raise
    remembered, thing._arguments = thing._arguments, ((), {})
    try:
        return thing.get_config()
    finally:
        thing._arguments = remembered


def _stored_fields(cls: type) -> list[str]:
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return [field.name for field in fields if field.init and field.repr]


@dataclass_transform(eq_default=False, field_specifiers=(dataclasses.field,))
def builtin(cls: _Class) -> _Class:
    """Makes the fields the constructor's arguments and the config, but for `repr=False` ones."""
    dataclasses.dataclass(eq=False, repr=False)(cls)
    if not cls.__name__.startswith("_"):
        name_builtin(cls.family, cls, cls.__name__)  # type: ignore[attr-defined]
    return cls


def is_builtin_name(name: str) -> bool:
    """Whether a file may call some class or function of ours so."""
    return any(name in known for known in _builtins.values())


def name_builtin(family: str, thing: object, *names: str) -> None:
    _builtins.setdefault(family, {}).update(dict.fromkeys(names, thing))


def register_keras_serializable(
    package: str = "Custom", name: str | None = None
) -> Callable[[_Named], _Named]:
    """A decorator that lets `load_model` find a class or function of yours."""

    def register(thing: _Named) -> _Named:
        _registered[f"{package}>{name or thing.__name__}"] = thing
        return thing

    return register


def get_custom_objects() -> dict[str, object]:
    """The registered classes and functions by name. What is added to it is registered."""
    return _registered


@contextmanager
def custom_object_scope(custom_objects: Mapping[str, Any] | None) -> Iterator[None]:
    """In this block, stored names may refer to these classes and functions."""
    token = _given.set({**_given.get({}), **(custom_objects or {})})
    try:
        yield
    finally:
        _given.reset(token)


def _stored_name(thing: object) -> str:
    plain = getattr(thing, "__name__", type(thing).__name__)
    return next((name for name, known in _registered.items() if known is thing), plain)


def serialize(value: Any) -> Any:
    """The value as plain JSON data."""
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, list | tuple):
        return [serialize(item) for item in value]
    if isinstance(value, Mapping):
        return {key: serialize(item) for key, item in value.items()}
    if isinstance(value, slice):
        bounds = {"start": value.start, "stop": value.stop, "step": value.step}
        return {"class_name": "__slice__", "config": serialize(bounds)}
    if value is Ellipsis:
        return {"class_name": "__ellipsis__", "config": {}}
    if isinstance(value, np.dtype):
        return "string" if value.kind == "O" else value.name
    if isinstance(value, Configurable):
        cls = type(value)
        return {
            "module": cls.family if is_builtin(cls) else cls.__module__,
            "class_name": cls.__name__,
            "config": serialize(_config_to_store(value)),
            "registered_name": None if is_builtin(cls) else _stored_name(cls),
        }
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        described = {"value": array.tolist(), "dtype": array.dtype.name}
        return {"class_name": "__numpy__", "config": described} if array.ndim else array.item()
    if callable(value):
        if str(getattr(value, "__module__", "")).startswith("edgeflow.keras"):
            return value.__name__
        return {"module": "builtins", "class_name": "function", "config": _stored_name(value)}
    raise TypeError(f"a {type(value).__name__} cannot be saved; convert it in get_config()")


def deserialize(value: Any, custom_objects: Mapping[str, Any] | None = None) -> Any:
    """The inverse of `serialize`. What does not say its family is left for `resolve`."""
    if custom_objects:
        with custom_object_scope(custom_objects):
            return deserialize(value)
    if isinstance(value, list):
        return [deserialize(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    config = value.get("config", {})
    match value.get("class_name"):
        case None:
            return {key: deserialize(item) for key, item in value.items()}
        case "__tuple__":
            return tuple(deserialize(value["items"] if "items" in value else config["value"]))
        case "__numpy__" | "__tensor__":
            return np.array(config["value"], config["dtype"])
        case "__slice__":
            return slice(*(deserialize(config[bound]) for bound in ("start", "stop", "step")))
        case "__ellipsis__":
            return Ellipsis
        case "__lambda__":
            raise ValueError("it holds Python code, which is never run from a file")
        case "DTypePolicy" | "FloatDTypePolicy" | "Policy":
            return config["name"]
        case "function" if _custom(config) is not None:
            return _custom(config)
        case _ if value.get("module") in _builtins or _custom_class(value) is not None:
            return resolve(value.get("module", ""), value)
    return value


def _custom(*names: Any) -> Any:
    known = {**_registered, **_given.get({})}
    return next((known[name] for name in names if isinstance(name, str) and name in known), None)


def _custom_class(stored: Mapping[str, Any]) -> Any:
    return _custom(stored.get("registered_name"), stored["class_name"])


def find(family: str, stored: Mapping[str, Any]) -> Any:
    """The class of a stored object, or None. Another's class never passes for ours of its name."""
    package = str(stored.get("module") or "keras").partition(".")[0]
    is_keras = package in ("keras", "tf_keras", "tensorflow")
    ours = _builtins[family].get(stored["class_name"]) if is_keras and family in _builtins else None
    return _custom_class(stored) or ours


def resolve(family: str, identifier: object) -> Any:
    """An object of a family from its name or stored form. Objects and functions pass through."""
    kind = family.rpartition(".")[2].removesuffix("es" if family.endswith("sses") else "s")
    if isinstance(identifier, Mapping):
        if identifier.get("class_name") == "function":
            return resolve(family, identifier["config"])
        if (cls := find(family, identifier)) is None:
            raise ValueError(
                f"the {kind} {identifier['class_name']} is unknown; if it is yours, pass it in "
                "custom_objects"
            )
        config = identifier["config"]
        return cls.from_config(dict(config)) if hasattr(cls, "from_config") else cls(**config)
    if isinstance(identifier, str):
        known = _builtins[family]
        relaxed = {name.lower().replace("_", ""): thing for name, thing in reversed(known.items())}
        found = _custom(identifier) or known.get(identifier)
        found = found or relaxed.get(identifier.lower().replace("_", ""))
        if found is None:
            lowered = {name.lower(): name for name in known}
            near = [lowered[name] for name in get_close_matches(identifier.lower(), lowered, 3)]
            hint = f"did you mean {' or '.join(near)}?" if near else "pass yours in custom_objects"
            raise ValueError(f'the {kind} "{identifier}" is unknown; {hint}')
        identifier = found
    if identifier is not None and not callable(identifier) and not hasattr(identifier, "family"):
        raise TypeError(f"{identifier!r} is not a valid {kind}")
    return identifier() if isinstance(identifier, type) else identifier


def deserializer(family: str) -> Callable[..., Any]:
    """The `deserialize` of a module of Keras, which also takes a name."""

    def deserialize(config: object, custom_objects: Mapping[str, object] | None = None) -> Any:
        with custom_object_scope(custom_objects):
            return resolve(family, config)

    return deserialize
