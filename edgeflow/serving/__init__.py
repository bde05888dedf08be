"""The HTTP server behind `edgeflow serve`."""

from __future__ import annotations

import contextlib
import logging
import math
import signal
import socket
from collections.abc import Sequence

from edgeflow.serving.limits import Limits
from edgeflow_converter.base.text_tables import one_line
from edgeflow_runtime.extras import missing_extra

__all__ = ["Limits", "serve"]

_BACKLOG = 2048


def serve(paths: Sequence[str], *, host: str, port: int, limits: Limits) -> None:
    """Serves until SIGINT or SIGTERM, and then answers the requests that it has accepted."""
    try:
        import uvicorn
        from uvicorn.server import HANDLED_SIGNALS

        from edgeflow.serving.application import Application
        from edgeflow.serving.connections import AcceptFailures
    except ModuleNotFoundError as error:
        raise missing_extra("serving", "serve") from error

    logging.basicConfig(format="%(message)s")
    logging.getLogger(__name__).setLevel(logging.INFO)
    logging.getLogger("asyncio").addFilter(AcceptFailures())
    with (
        contextlib.closing(Application(paths, limits)) as application,
        _bound(host, port) as listener,
    ):
        settings = uvicorn.Config(
            application.routes,
            # Built on h11, which unlike httptools bounds the size of the headers.
            http=application.connections.protocol(),
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=math.ceil(application.connections.patience),
            timeout_graceful_shutdown=int(limits.timeout) + 1,
        )
        server = uvicorn.Server(settings)
        # uvicorn raises the signal again once it has stopped, which would end the process early.
        for number in HANDLED_SIGNALS:
            signal.signal(number, server.handle_exit)
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"serving {one_line(', '.join(application.models))} at http://{address}", flush=True)
        server.run([listener])


def _bound(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise OSError(error.errno, f"cannot listen on {host}, port {port}: {cause}") from None
    # Connections inherit it. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
