"""`tf.data.Options`."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(slots=True)
class Options:
    """Each allows TensorFlow to depart from the plain order of work, which edgeflow never does."""

    deterministic: bool | None = None
    experimental_deterministic: bool | None = None
    experimental_slack: bool | None = None
