"""`edgeflow serve`."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

from edgeflow.cli import generation


def serve(
    models: Annotated[
        list[str], Argument(metavar="MODEL...", help=".eflow files; each is named by its stem.")
    ],
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 8501,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="There is no authentication.")
    ] = "127.0.0.1",
    workers: Annotated[
        int | None, Option(min=1, max=256, metavar="N", help="Interpreters a model; one a core.")
    ] = None,
    threads: Annotated[int, Option(min=1, max=1024, metavar="N", help="Threads for one run.")] = 1,
    max_batch: Annotated[int, Option(min=1, metavar="ROWS", help="The most rows to join.")] = 32,
    max_queue: Annotated[int, Option(min=1, metavar="N", help="Waiting requests a model.")] = 256,
    max_body: Annotated[float, Option(min=0, metavar="MB", help="The largest request.")] = 64,
    timeout: Annotated[
        float, Option(min=0, metavar="S", help="The longest wait for a client or a result.")
    ] = 60,
    max_memory: Annotated[
        float, Option(min=1, metavar="MB", help="The most that one run may take.")
    ] = 1000,
    max_reply: Annotated[float, Option(min=0, metavar="MB", help="The largest reply.")] = 256,
    context: generation.Context = None,
) -> None:
    """Serve models over HTTP.

    It speaks TensorFlow Serving's REST API, the Open Inference Protocol, and for language models
    OpenAI's API.
    """
    from edgeflow.serving import Limits, serve

    limits = Limits(
        workers=workers,
        threads=threads,
        batch_rows=max_batch,
        queue_length=max_queue,
        body_bytes=int(max_body * 1e6),
        timeout=timeout,
        memory_bytes=int(max_memory * 1e6),
        reply_bytes=int(max_reply * 1e6),
        context=context,
    )
    serve(models, host=host, port=port, limits=limits)
