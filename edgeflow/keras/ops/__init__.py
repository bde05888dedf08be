"""The everyday functions of `keras.ops`, which have NumPy's names and also take placeholders."""

from edgeflow.keras.ops import basic, image, numeric
from edgeflow.keras.ops.basic import *  # noqa: F403
from edgeflow.keras.ops.numeric import *  # noqa: F403

__all__ = [*basic.__all__, *numeric.__all__, "image"]
