"""`edgeflow embed`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgeflow.cli import options
from edgeflow.cli.terminal import UsageError, say
from edgeflow_converter.ir import Program
from edgeflow_converter.ir.task import network_signatures


def embed(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="The firmware's .eflow files.")],
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE.c", help="By default named after the first model."),
    ] = None,
    shape: options.Shapes = None,
) -> None:
    """Write models as C source and a header, for a microcontroller."""
    from edgeflow.cli.workload import shapes_for
    from edgeflow_converter.base.atomic import atomic_file
    from edgeflow_converter.exporters import c_source
    from edgeflow_converter.importers.downloads import local_source
    from edgeflow_converter.serialization import read_program
    from edgeflow_runtime import Model

    names = [c_source.c_identifier(Path(model).stem) for model in models]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"two models would both be called {twice[0]}_model in C; rename one")
    source = Path(output or f"{names[0]}.c")
    if source.suffix != ".c":
        raise UsageError(f"the output must end in .c, since a .h file goes beside it: {source}")
    paths = [local_source(model) for model in models]
    for given, path in zip(models, paths, strict=True):
        if Model(path).generates_text:
            raise UsageError(f"{given} is a language model, which a microcontroller cannot run")
    programs = [read_program(path) for path in paths]
    shapes, graphs = options.shapes(shape), [g for p in programs for g in p.signatures.values()]
    embedded = []
    for name, path, program in zip(names, paths, programs, strict=True):
        own = shapes_for(shapes, program.signatures.values(), graphs)
        arena = _arena_bytes(path, program, own)
        embedded.append(c_source.EmbeddedModel(name, Path(path).read_bytes(), program, arena))

    header = source.with_suffix(".h")
    with atomic_file(source) as source_file, atomic_file(header) as header_file:
        source_file.write(c_source.c_source(embedded).encode())
        header_file.write(c_source.c_header(embedded).encode())
    say(f"wrote {source} and {header}")
    for model in embedded:
        say(f"{model.name}_model: {len(model.contents):,} bytes, arena {model.arena_bytes:,} bytes")
    say(f"ops: {', '.join(c_source.used_ops(embedded).values()) or 'none'}")


def _arena_bytes(path: str, program: Program, shapes: options.InputShapes) -> int:
    from edgeflow.cli.arena import microcontroller_arena
    from edgeflow.cli.workload import shapes_for, trial_run
    from edgeflow_runtime import InputError, Interpreter

    interpreter, runs = Interpreter(path, threads=1), {}
    networks = network_signatures(program.signatures, program.pipeline)
    for name, graph in program.signatures.items():
        # A pipeline takes samples of any size, so it gets room only where --shape gives one.
        if name not in networks and not any(port.name in shapes for port in graph.input_ports):
            continue
        own = shapes_for(shapes, [graph], program.signatures.values())
        try:
            runs[name] = trial_run(interpreter, graph, name, own)
        except InputError as error:
            raise UsageError(
                f"cannot size the arena of {path}: {error}\nGive the inputs' sizes with --shape."
            ) from None
    return microcontroller_arena(path, runs)
