"""`edgeflow run`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from edgeflow.cli import options
from edgeflow.cli.terminal import UsageError, array_text, json_values, progress, say, say_json
from edgeflow_converter.ir import Array


def run(
    model: options.Model,
    inputs: Annotated[
        list[str] | None, Argument(metavar="INPUT...", help=f"{options.DATA_HELP}.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT.npz", help="Save the outputs by name.")
    ] = None,
    top: Annotated[int, Option(min=1, metavar="N", help="How many classes to print.")] = 3,
    tensor: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also give this tensor, or layer's result.")
    ] = None,
    source: Annotated[
        str | None,
        Option("--source", metavar="SOURCE", help="Needed for a --tensor that was fused away."),
    ] = None,
    signature: options.Signature = None,
    threads: options.Threads = None,
    scale: options.Scale = None,
    mean: options.Mean = None,
    std: options.Std = None,
    layout: options.Layout = None,
    sample_rate: options.SampleRate = None,
    decimal: options.Decimal = None,
    as_json: options.Json = False,
) -> None:
    """Run a .eflow file on sample data. It prints the top classes if the model has their names."""
    from edgeflow.conversion import convertible
    from edgeflow_converter.downloads import local_source
    from edgeflow_converter.parity.reading import TensorReader
    from edgeflow_converter.parity.tensors import known_signature
    from edgeflow_converter.samples import batches
    from edgeflow_converter.samples.batch import names_of
    from edgeflow_converter.serialization import read_provenance
    from edgeflow_runtime import Interpreter

    options.require_distinct(output, [model, source, *(inputs or ())])
    options.require_suffix(output, ".npz", ".npy")
    options.require_with(tensor, "--tensor", source=source)
    path = local_source(model)
    interpreter = Interpreter(path, threads=threads)
    signature = known_signature(signature, interpreter.signatures)
    ports = interpreter.signatures[signature]
    files = options.sample_files(inputs, scale, mean, std, layout, sample_rate, decimal)
    if files is None and ports.inputs:
        raise UsageError(f"give a file for the model's input {names_of(ports.inputs)}")
    data: Any = replace(files, independent_rows=ports.independent_rows) if files else {}
    imported = convertible(source)[0] if source else None
    reader = TensorReader(interpreter, path, signature, tensor, imported) if tensor else None
    pieces: dict[str, list[Array]] = {}
    names: list[str] = []
    with progress("running", "samples") as advance:
        for batch in batches(data, ports.inputs, batch_size=32 if ports.independent_rows else None):
            if reader is None:
                results = interpreter.run(batch.feeds, signature)
            else:
                found, results = reader.run(batch.feeds)
                results |= {name: array for name, array in found.items() if name not in results}
            for name, array in results.items():
                pieces.setdefault(name, []).append(batch.without_padding(array))
            names += batch.names
            advance(batch.count)
    outputs = _joined(pieces)
    if output:
        _save(outputs, output)
    classes = _top_classes(outputs, ports.outputs, read_provenance(path).labels or (), names, top)
    if as_json:
        described = {name: _described(array, not output) for name, array in outputs.items()}
        say_json({"outputs": described, "samples": names, "classes": classes})
        return
    for entry in classes:
        best = ", ".join(f"{x['class']} ({x['score']})" for x in entry["top"])
        say(f"{entry['sample']}: {best}")
    for name, array in outputs.items():
        if output or tensor or not classes or len(outputs) > 1:
            values = "" if output else f"\n{array_text(array)}"
            say(f"{name}: {array.dtype.name}{list(array.shape)}{values}")
    if output:
        say(f"wrote {output}")


def _joined(pieces: Mapping[str, Sequence[Array]]) -> dict[str, Array]:
    """Along the first axis. Runs whose results differ in shape stay apart, as NAME/0, NAME/1."""
    outputs = {}
    for name, arrays in pieces.items():
        if len(arrays) == 1:
            outputs[name] = arrays[0]
        elif len({array.shape[1:] for array in arrays}) == 1:
            outputs[name] = np.concatenate([np.atleast_1d(array) for array in arrays])
        else:
            outputs |= {f"{name}/{i}": array for i, array in enumerate(arrays)}
    return outputs


def _save(outputs: Mapping[str, Array], path: str) -> None:
    import zipfile

    from edgeflow_converter.atomic import atomic_file

    lone = path.lower().endswith(".npy")
    if lone and len(outputs) != 1:
        raise UsageError(f"a .npy file holds one array, but there are {len(outputs)}; use .npz")
    with atomic_file(path) as file:
        if lone:
            np.save(file, next(iter(outputs.values())))
            return
        # np.savez would take an output named "file" for its own argument.
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in outputs.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)


def _described(array: Array, with_values: bool) -> dict[str, Any]:
    described: dict[str, Any] = {"dtype": array.dtype.name, "shape": array.shape}
    if with_values:
        described["values"] = json_values(array)
    return described


def _top_classes(
    outputs: Mapping[str, Array],
    specs: Sequence[Any],
    classes: Sequence[str],
    samples: Sequence[str],
    count: int,
) -> list[dict[str, Any]]:
    """From the first output that has one score for each class."""
    from edgeflow_converter.samples.fitting import as_real

    for spec in specs:
        array = outputs.get(spec.name)
        if classes and array is not None and array.squeeze().shape[-1:] == (len(classes),):
            rows = as_real(array, spec).reshape(-1, len(classes)).astype(np.float64)
            return [
                {
                    "sample": samples[i] if len(samples) == len(rows) else str(i),
                    "top": [
                        {"class": classes[k], "score": _rounded(row[k])}
                        for k in np.argsort(-row, kind="stable")[:count]
                    ],
                }
                for i, row in enumerate(rows)
            ]
    return []


def _rounded(score: float) -> float | None:
    return float(f"{score:.4g}") if np.isfinite(score) else None
