"""Callback, the list that calls them, and those that only keep or pass on what they are told."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from edgeflow.keras.engine.state import json_array, json_value

# The metrics so far, by name. Hooks may add to them.
Logs: TypeAlias = dict[str, Any]


class Callback:
    """Subclasses replace the hooks that they want. `model` and `params` are set for them.

    One that defines `checkpoint_state` and `restore_checkpoint_state` is part of a backup.
    """

    model: Any = None
    params: Any = None
    _runs_last = False

    def set_model(self, model: Any) -> None:
        self.model = model

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def on_train_begin(self, logs: Logs | None = None) -> None: ...
    def on_train_end(self, logs: Logs | None = None) -> None: ...
    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None: ...
    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None: ...
    def on_batch_begin(self, batch: int, logs: Logs | None = None) -> None: ...
    def on_batch_end(self, batch: int, logs: Logs | None = None) -> None: ...
    def on_train_batch_begin(self, batch: int, logs: Logs | None = None) -> None: ...
    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None: ...
    def on_test_begin(self, logs: Logs | None = None) -> None: ...
    def on_test_end(self, logs: Logs | None = None) -> None: ...
    def on_test_batch_begin(self, batch: int, logs: Logs | None = None) -> None: ...
    def on_test_batch_end(self, batch: int, logs: Logs | None = None) -> None: ...
    def on_predict_begin(self, logs: Logs | None = None) -> None: ...
    def on_predict_end(self, logs: Logs | None = None) -> None: ...
    def on_predict_batch_begin(self, batch: int, logs: Logs | None = None) -> None: ...
    def on_predict_batch_end(self, batch: int, logs: Logs | None = None) -> None: ...

    @property
    def _is_chief(self) -> bool:
        return bool(self.model._strategy.is_chief)


class Remembering(Callback):
    """A callback whose attributes named in `_kept`, all plain data, are part of a backup."""

    _kept: tuple[str, ...]

    def checkpoint_state(self) -> dict[str, Any]:
        return {"kept": json_array([getattr(self, name) for name in self._kept])}

    def restore_checkpoint_state(self, arrays: Mapping[str, Any]) -> None:
        vars(self).update(zip(self._kept, json_value(arrays["kept"]), strict=True))


class CallbackList:
    def __init__(self, callbacks: Sequence[Callback], model: Any, params: dict[str, Any]) -> None:
        for callback in callbacks:
            if not isinstance(callback, Callback):
                raise TypeError(f"{callback!r} is not a keras.callbacks.Callback")
            callback.set_model(model)
            callback.set_params(params)
        self._callbacks = sorted(callbacks, key=lambda callback: callback._runs_last)

    def hooks(self, name: str) -> list[Callable[..., None]]:
        """Only those that do something, so that a step pays for no others."""
        names = dict.fromkeys([name, name.replace("train_batch", "batch")])
        hooks = []
        for callback in self._callbacks:
            own = ((getattr(callback, each), getattr(Callback, each)) for each in names)
            hooks += [hook for hook, idle in own if getattr(hook, "__func__", None) is not idle][:1]
        return hooks

    def call(self, name: str, *arguments: Any) -> None:
        for hook in self.hooks(name):
            hook(*arguments)

    def stateful(self) -> Iterator[tuple[int, Any]]:
        """Those that a backup holds, each numbered among its own kind."""
        counts: Counter[type] = Counter()
        for callback in self._callbacks:
            if hasattr(callback, "checkpoint_state"):
                yield counts[type(callback)], callback
                counts[type(callback)] += 1


class History(Remembering):
    """What `fit` returns: `history` has a list for each metric, with a value for each epoch."""

    _kept = ("epoch", "history")

    def __init__(self) -> None:
        self.epoch: list[int] = []
        self.history: dict[str, list[Any]] = {}

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.epoch.append(epoch)
        for name, value in logs.items():
            self.history.setdefault(name, []).append(value)


class LambdaCallback(Callback):
    """Functions as hooks, by the hooks' names."""

    def __init__(self, **hooks: Callable[..., Any] | None) -> None:
        for name, hook in hooks.items():
            if not (name.startswith("on_") and hasattr(Callback, name)):
                raise TypeError(f"there is no hook {name}")
            if hook is not None:
                setattr(self, name, hook)
