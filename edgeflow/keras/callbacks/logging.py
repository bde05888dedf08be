"""Callbacks that write the metrics down: as CSV, or for TensorBoard."""

from __future__ import annotations

import csv
import os
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import edgeflow as ef
from edgeflow.core import trace_program
from edgeflow.keras.callbacks.base import Callback, Logs, Remembering
from edgeflow.keras.layers.dense import Embedding
from edgeflow_runtime.paths import require_local


@dataclass(eq=False)
class CSVLogger(Remembering):
    """A row for each epoch. The columns are those of the first."""

    filename: str | os.PathLike[str]
    separator: str = ","
    append: bool = False

    _kept = ("_columns",)

    def on_train_begin(self, logs: Logs | None = None) -> None:
        require_local(self.filename)
        self._columns: list[str] = []

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not self._is_chief:
            return
        path = Path(self.filename)
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = "a" if self.append or self._columns else "w"
        with path.open(mode, encoding="utf-8", newline="") as file:
            self._columns = self._columns or ["epoch", *sorted(logs)]
            writer = csv.DictWriter(file, self._columns, "NA", "ignore", delimiter=self.separator)
            if not file.tell():
                writer.writeheader()
            writer.writerow({"epoch": epoch, **logs})


@dataclass(eq=False)
class TensorBoard(Callback):
    """Writes the metrics to `log_dir`/train and /validation, with the graph, and on request the
    weights' histograms and the embeddings, every so many epochs."""

    log_dir: str | os.PathLike[str] = "logs"
    histogram_freq: int = 0
    write_graph: bool = True
    _: KW_ONLY
    write_images: bool = False
    profile_batch: Any = 0
    update_freq: str | int = "epoch"
    embeddings_freq: int = 0

    def __post_init__(self) -> None:
        if self.write_images or self.profile_batch:
            warnings.warn("no images of weights and no profiles are written", stacklevel=3)

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self._writers = {"train": ef.summary.create_file_writer(Path(self.log_dir, "train"))}
        self._graph_is_due = self.write_graph

    def _scalars(self, prefix: str, logs: Mapping[str, Any], step: int) -> None:
        for name, value in logs.items():
            run = "validation" if name.startswith("val_") else "train"
            if run not in self._writers:
                self._writers[run] = ef.summary.create_file_writer(Path(self.log_dir, run))
            if np.ndim(value) == 0:
                with self._writers[run].as_default():
                    ef.summary.scalar(f"{prefix}_{name.removeprefix('val_')}", value, step=step)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        every = 1 if self.update_freq == "batch" else self.update_freq
        if isinstance(every, int) and (step := int(self.model.optimizer.iterations)) % every == 0:
            self._scalars("batch", logs, step)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        model = self.model
        rate = {"learning_rate": float(model.optimizer.learning_rate)} if model.optimizer else {}
        self._scalars("epoch", rate | logs, epoch)
        with self._writers["train"].as_default():
            if self._graph_is_due and model._placeholders() is not None:
                program = trace_program({model.name: model.inference_function().signature()})
                ef.summary.graph(program.signatures[model.name])
            self._graph_is_due = False
            if self.histogram_freq and epoch % self.histogram_freq == 0:
                for weight in model.weights:
                    ef.summary.histogram(getattr(weight, "path", weight.name), weight, step=epoch)
            if self.embeddings_freq and epoch % self.embeddings_freq == 0:
                for layer in model._all_layers():
                    if isinstance(layer, Embedding) and layer.built:
                        ef.summary.embedding(layer.name, layer.embeddings.numpy(), step=epoch)
        for writer in self._writers.values():
            writer.flush()

    def on_train_end(self, logs: Logs | None = None) -> None:
        for writer in self._writers.values():
            writer.close()
