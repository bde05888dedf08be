"""An object's traced functions and variables in a folder, which only edgeflow can read."""

from typing import TYPE_CHECKING

from edgeflow.core.missing import explaining_missing_names
from edgeflow.saved_model.folder import contains_saved_model
from edgeflow.saved_model.loading import load
from edgeflow.saved_model.options import SERVING, LoadOptions, SaveOptions
from edgeflow.saved_model.saving import save
from edgeflow.saved_model.signatures import DEFAULT_SERVING_SIGNATURE_DEF_KEY

__all__ = [
    "DEFAULT_SERVING_SIGNATURE_DEF_KEY", "SERVING", "LoadOptions", "SaveOptions",
    "contains_saved_model", "load", "save",
]  # fmt: skip

if not TYPE_CHECKING:  # a type checker would accept any name
    __getattr__ = explaining_missing_names(__name__, __all__)
