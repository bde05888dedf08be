"""`edgeflow run`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgeflow.cli import generation, options, steps
from edgeflow.cli.results import (
    require_array_suffix,
)
from edgeflow.cli.terminal import UsageError, warn
from edgeflow_converter.ir.task import Answer, Medium
from edgeflow_runtime import Model
from edgeflow_runtime.text_arguments import ReplyOptions

if TYPE_CHECKING:
    from edgeflow_converter.ir.task import PipelineEntry
    from edgeflow_converter.samples import Files

_FILES = {
    Medium.IMAGE: "image files",
    Medium.TEXT: "--text, or a file with a text on each line",
    Medium.AUDIO: "WAV files",
}


def run(
    model: options.Model,
    inputs: Annotated[
        list[str] | None, Argument(metavar="INPUT...", help=f"{options.DATA_HELP}.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT.npz", help="Save the outputs by name.")
    ] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="How many classes to print; 3 if unset.")
    ] = None,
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
    text: Annotated[
        str | None,
        Option("--text", metavar="TEXT", help="For a model that reads text; - reads it in."),
    ] = None,
    max_tokens: generation.MaxTokens = None,
    temperature: generation.Temperature = None,
    top_k: generation.TopK = None,
    top_p: generation.TopP = None,
    min_p: generation.MinP = None,
    repetition_penalty: generation.RepetitionPenalty = None,
    seed: generation.Seed = None,
    stop: generation.Stop = None,
    context: generation.Context = None,
    language: steps.Language = None,
) -> None:
    """Run a .eflow file on sample data, or on --text.

    A file that holds a whole task prepares photos, texts and sounds itself, and its answers are
    printed. For any other, the outputs are, or the top classes if it has their names.
    """
    from edgeflow.cli import answers
    from edgeflow.cli.network_run import NetworkRun
    from edgeflow_converter.importers.downloads import local_source
    from edgeflow_converter.samples.raw import named_text, raw_samples
    from edgeflow_converter.serialization import read_pipeline, read_provenance

    sampling = ReplyOptions(
        max_tokens=max_tokens,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        min_p=min_p,
        repetition_penalty=repetition_penalty,
        seed=seed,
        stop=stop,
    )
    options.require_with(text is not None, "--text", **sampling, context=context)
    if text is not None:
        if inputs:
            raise UsageError("give input files or --text, not both")
        options.refuse_with(
            "--text", tensor=tensor, source=source, signature=signature, scale=scale, mean=mean,
            std=std, layout=layout, sample_rate=sample_rate, decimal=decimal, language=language,
        )  # fmt: skip
        generation.require_converted(model)
    options.require_distinct(output, [model, source, *(inputs or ())])
    require_array_suffix(output)
    options.require_with(tensor, "--tensor", source=source)
    path = local_source(model)
    loaded, entry = Model(path), read_pipeline(path)
    if text is not None and entry is None:
        options.refuse_with("--text", output=output, top=top)
        generator = generation.open_generator(model, threads, context)
        generation.continue_text(generator, text, sampling, as_json)
        return
    if loaded.generates_text and not inputs:
        raise UsageError(f"{model} is a language model: give it --text, or use `edgeflow chat`")

    files = options.sample_files(inputs, scale, mean, std, layout, sample_rate, decimal)
    scaling, samples = read_provenance(path).scaling, None
    if entry and text is not None:
        options.require_with(False, "a language model", **sampling, context=context)
        if entry.medium is not Medium.TEXT:
            raise UsageError(f"{model} takes {_FILES[entry.medium]}, and not --text")
        samples = iter([named_text(generation.standard_input().read() if text == "-" else text)])
    elif entry and not scaling.for_images:
        if files is None:
            raise UsageError(f"{model} takes {_FILES[entry.medium]}")
        samples, _ = raw_samples(files, entry.medium)
        _warn_of_unused_steps(files, entry)
    is_transcribing = entry and samples and entry.answer is Answer.TRANSCRIPT
    options.require_with(is_transcribing, "speech to transcribe", language=language)
    if entry and samples and not tensor and signature in (None, entry.signature):
        request = answers.Request(output, top, language, threads, as_json)
        answers.run_pipeline(loaded, entry, samples, request)
        return
    network = NetworkRun(path, loaded, signature, threads)
    if entry and samples:
        network.run(network.through_steps(samples, entry), tensor, source)
    else:
        network.run(network.data_in(files), tensor, source)
    network.report(output, top, as_json)


def _warn_of_unused_steps(files: Files, entry: PipelineEntry) -> None:
    from edgeflow_converter.samples import Files
    from edgeflow_converter.samples.raw import raw_samples

    if files.has_options and raw_samples(Files(files.paths), entry.medium)[0]:
        warn("warning: the model's own steps are not used, since flags say how to read the files")
