"""Receiving request bodies within bounds on their size, their time and their sum."""

from __future__ import annotations

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import ClientDisconnect, Request

from edgeflow.serving.limits import Limits, Refusal

# All the bodies being received or answered may add up to this many of the largest, or to the floor.
_LARGEST_BODIES_HELD = 16
_LEAST_BYTES_HELD = 256_000_000
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Bodies:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._room = max(_LARGEST_BODIES_HELD * limits.body_bytes, _LEAST_BYTES_HELD)

    def _too_large(self) -> Refusal:
        return Refusal(f"the body is over the limit of {self._limits.body_bytes} bytes", 413)

    @asynccontextmanager
    async def received(self, request: Request) -> AsyncIterator[bytes]:
        """The body, decompressed. It counts against the sum until the block ends."""
        limit = self._limits.body_bytes
        encoding = request.headers.get("content-encoding", "identity").lower()
        if int(request.headers.get("content-length", 0)) > limit:
            raise self._too_large()
        if encoding not in ("identity", "gzip", "deflate"):
            raise Refusal("the Content-Encoding must be gzip or deflate", 415)
        inflater = None if encoding == "identity" else zlib.decompressobj(_GZIP_OR_ZLIB)
        pieces, sent, held = [], 0, 0
        try:
            try:
                async with asyncio.timeout(self._limits.timeout):
                    async for piece in request.stream():
                        sent += len(piece)
                        pieces.append(
                            inflater.decompress(piece, limit + 1 - held) if inflater else piece
                        )
                        held += len(pieces[-1])
                        self._room -= len(pieces[-1])
                        if max(sent, held) > limit:
                            raise self._too_large()
                        if self._room < 0:
                            raise Refusal(
                                "the server holds too many large requests; try again", 503
                            )
            except zlib.error as error:
                raise Refusal(f"the body is not valid {encoding}: {error}") from None
            except (TimeoutError, ClientDisconnect):
                raise Refusal("the body did not arrive in time", 408) from None
            body = b"".join(pieces)
            pieces.clear()
            yield body
        finally:
            self._room += held


async def until_disconnect(request: Request) -> None:
    """Call it once the body has been received."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
