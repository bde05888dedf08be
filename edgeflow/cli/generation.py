"""What `chat` and `run --text` share: a language model's options, and printing its reply."""

from __future__ import annotations

import io
import sys
from typing import Annotated, TextIO

from typer import Option

from edgeflow.cli.terminal import UsageError, say_json, say_piece, warn
from edgeflow_converter.base.shell import shell_word
from edgeflow_runtime import Generator, Model, hub
from edgeflow_runtime.text_arguments import ReplyOptions

Context = Annotated[
    int | None,
    Option(min=1, metavar="N", help="The most tokens in a conversation; up to 4096 if unset."),
]
MaxTokens = Annotated[int | None, Option(min=0, metavar="N", help="The longest reply.")]
Temperature = Annotated[
    float | None,
    Option(min=0, metavar="X", help="0 always takes the best token; the model's own if unset."),
]
TopK = Annotated[int | None, Option(min=0, metavar="N", help="Sample from the N best tokens.")]
TopP = Annotated[
    float | None, Option(metavar="X", help="Sample from the best tokens that add up to X.")
]
MinP = Annotated[
    float | None, Option(metavar="X", help="Leave out tokens under X times the best one's chance.")
]
RepetitionPenalty = Annotated[
    float | None, Option(metavar="X", help="Above 1, tokens that have occurred are less likely.")
]
Seed = Annotated[
    int | None, Option(min=0, metavar="N", help="The same seed gives the same text; 0 if unset.")
]
Stop = Annotated[list[str] | None, Option(metavar="TEXT", help="End a reply before this text.")]


def require_converted(model: str) -> None:
    """A language model's source is a folder or a whole repository, and is slow to convert."""
    from edgeflow_converter.importers.formats import is_language_folder

    address = hub.parse_address(model)
    if is_language_folder(model) or (address is not None and not address.path):
        raise UsageError(
            f"{model} is not a .eflow file. Convert it first:\n"
            f"edgeflow convert {shell_word(model)} -o model.eflow --quantize int4"
        )


def open_generator(model: str, threads: int | None, context: int | None) -> Generator:
    from edgeflow_converter.importers.downloads import local_source

    require_converted(model)
    loaded = Model(local_source(model))
    if not loaded.generates_text:
        raise UsageError(f"{model} is not a language model: run it on data with `edgeflow run`")
    return Generator(loaded, threads, context)


def standard_input() -> TextIO:
    """As UTF-8 whatever the locale, and without the mark that some editors put first."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig")
    return sys.stdin


def continue_text(generator: Generator, text: str, options: ReplyOptions, as_json: bool) -> None:
    reply = generator.generate(standard_input().read() if text == "-" else text, **options)
    if as_json:
        say_json(
            {
                "text": "".join(reply),
                "ending": reply.ending,
                "prompt_tokens": reply.prompt_tokens,
                "written_tokens": reply.written_tokens,
            }
        )
        return
    try:
        for piece in reply:
            say_piece(piece)
    finally:
        say_piece("\n")
    if reply.ending == "context_full":
        warn(f"warning: the text ends because the context of {generator.context:,} tokens is full")
