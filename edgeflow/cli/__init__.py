"""The `edgeflow` command. Each command imports what it needs when it runs, to start quickly."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from edgeflow import __version__
from edgeflow.cli import bench, chat, convert, demo, embed, inspect, run, serve, verify
from edgeflow.cli.terminal import BAD_INPUT, describe_error, plain_warnings, prepare_streams, warn

__all__ = ["main"]

_INTERRUPTED = 130
_BROKEN_PIPE = 141
_TERMINATED = 143

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo.demo,
    convert.convert,
    run.run,
    chat.chat,
    verify.verify,
    inspect.inspect,
    bench.bench,
    serve.serve,
    embed.embed,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"edgeflow {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Convert a model to one compact file, run it, and prove that it agrees with its source.

    Exit status: 0 done, 1 parity failed, 2 bad input.
    """


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    prepare_streams()
    # An exception, unlike the default, lets a half-written temporary file be removed.
    earlier = signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))
    try:
        with plain_warnings():
            # Left to read them itself, Click on Windows expands *, ~ and %NAME% even in a prompt.
            app(sys.argv[1:] if arguments is None else arguments, prog_name="edgeflow")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        sys.exit(_BROKEN_PIPE)
    except Exception as error:
        if os.environ.get("EDGEFLOW_TRACEBACK"):
            raise
        warn(f"error: {describe_error(error)}")
        sys.exit(BAD_INPUT)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    sys.exit(0)
