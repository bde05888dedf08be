"""A conversion is a row of named stages. An observer can look at the program after each."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from edgeflow_converter.base.atomic import atomic_file
from edgeflow_converter.errors import ConversionError, OperandError
from edgeflow_converter.ir import Graph, Program
from edgeflow_converter.ir.printing import program_lines
from edgeflow_runtime.paths import require_local

Observer: TypeAlias = Callable[["Stage", Program], None]

# These see every stage of every conversion. The test suite adds the verifier.
GLOBAL_OBSERVERS: list[Observer] = []


@dataclass(frozen=True)
class Stage:
    name: str
    # What holds once the stage is over. Later stages may rely on it.
    ensures: str

    def done(self, program: Program, observer: Observer | None = None) -> Program:
        """Shows the stage's result to the observers, and gives it back."""
        if observer:
            observer(self, program)
        for each in GLOBAL_OBSERVERS:
            each(self, program)
        return program


@dataclass(frozen=True)
class Pass(Stage):
    """A stage that needs nothing but the program."""

    transform: Callable[[Program], Program]


def run_passes(passes: Iterable[Pass], program: Program, observer: Observer | None) -> Program:
    for each in passes:
        program = each.done(each.transform(program), observer)
    return program


def each_graph(transform: Callable[[Graph], Graph], program: Program) -> Program:
    """The program with `transform` applied to each of its signatures."""
    try:
        signatures = {name: transform(graph) for name, graph in program.signatures.items()}
    except OperandError as error:
        raise ConversionError(f"the model is not valid for its inputs' shapes: {error}") from None
    return replace(program, signatures=signatures)


class StageDump:
    """An observer that writes 00-import.txt, 01-legalize.txt and so on into a folder."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        require_local(folder)
        self._folder = Path(folder)
        self._count = 0
        # Files of an earlier conversion would pass for stages of this one.
        if self._folder.exists() and (not self._folder.is_dir() or any(self._folder.iterdir())):
            raise ConversionError(
                f"dump_stages (--dump-stages) needs a new or empty folder, and {folder} is not one"
            )

    def __call__(self, stage: Stage, program: Program) -> None:
        lines = [f"# After {stage.name}: {stage.ensures}", *program_lines(program)]
        with atomic_file(self._folder / f"{self._count:02}-{stage.name}.txt") as file:
            file.writelines(f"{line}\n".encode() for line in lines)
        self._count += 1
