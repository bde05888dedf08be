"""`tf.lite.experimental`."""

import enum
from typing import TYPE_CHECKING

from edgeflow.core.missing import explaining_missing_names


class OpResolverType(enum.Enum):
    """All mean the same here: there are no delegates, and every kernel gives the same bits."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


__all__ = ["OpResolverType"]

if not TYPE_CHECKING:  # a type checker would accept any name
    __getattr__ = explaining_missing_names(__name__, __all__)
