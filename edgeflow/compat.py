"""The parts of `tf.compat.v1` that need no session."""

from types import SimpleNamespace

from edgeflow import train as _train
from edgeflow.core.missing import explain_missing_names, missing_name


class _Version1(SimpleNamespace):
    def __getattr__(self, name: str) -> object:
        raise missing_name("edgeflow.compat.v1", name, vars(self))


v1 = _Version1(train=_train)

__all__ = ["v1"]

explain_missing_names(__name__)
