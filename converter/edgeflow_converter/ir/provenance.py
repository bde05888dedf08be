"""What edgeflow records about a file that it writes, as opposed to a source's own metadata."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

# Programs read these through `metadata`, so a file repeats its provenance under them, as text.
METADATA_KEYS = ("quantize", "max_error", "float_layers", "state", "labels", "optional_inputs")


@dataclass(frozen=True)
class Scaling:
    """Sample files become (x * scale - mean) / std. A part that was not given is None or empty."""

    scale: float | None = None
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    # It is for image files, or else for all other files. An array beside a folder of photos has
    # usually been scaled already. None leaves that to `convert`, which looks at the network.
    for_images: bool | None = False

    def __bool__(self) -> bool:
        return self.scale is not None or bool(self.mean or self.std)


@dataclass(frozen=True)
class Provenance:
    """The options of a conversion that `verify` and `run` need to know."""

    # The quantization mode, or None where the file computes what its source does.
    mode: str | None = None
    max_error: float | None = None
    float_layers: tuple[str, ...] = ()
    # Each input of the source that became state, with the output that feeds it.
    state_pairs: Mapping[str, str] = field(default_factory=dict)
    labels: tuple[str, ...] | None = None
    # Given to `convert` without a task. Sample files are read with it, and not by a pipeline.
    scaling: Scaling = field(default_factory=Scaling)
    # The options that replaced a part of the source's own steps.
    changed_steps: tuple[str, ...] = ()

    def as_metadata(self) -> dict[str, str]:
        entries = {}
        if self.state_pairs:
            entries["state"] = json.dumps(dict(self.state_pairs), ensure_ascii=False)
        if self.labels is not None:
            entries["labels"] = json.dumps(self.labels, ensure_ascii=False)
        if self.mode is not None:
            entries["quantize"] = self.mode
            entries["float_layers"] = json.dumps(self.float_layers, ensure_ascii=False)
        if self.max_error is not None:
            entries["max_error"] = repr(self.max_error)
        return entries

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Provenance:
        """For files of version 0.1, where a source's entries could lie under the same keys.

        An entry counts only if it has the form that edgeflow wrote. A mode was always written
        together with its list of float layers.
        """
        float_layers = _names(metadata.get("float_layers"))
        mode = metadata.get("quantize") if float_layers is not None else None
        max_error, pairs = _parsed(metadata.get("max_error")), _parsed(metadata.get("state"))
        return cls(
            mode=mode,
            max_error=max_error if mode and isinstance(max_error, float) else None,
            float_layers=float_layers or (),
            state_pairs=pairs if isinstance(pairs, dict) else {},
            labels=_names(metadata.get("labels")),
        )


def foreign_metadata(entries: Mapping[str, str]) -> dict[str, str]:
    """A source's entries, with "source." before any key that would pass for one of edgeflow's."""
    return {f"source.{key}" if key in METADATA_KEYS else key: text for key, text in entries.items()}


def _parsed(text: str | None) -> object:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError):
        return None


def _names(text: str | None) -> tuple[str, ...] | None:
    names = _parsed(text)
    return tuple(map(str, names)) if isinstance(names, list) else None
