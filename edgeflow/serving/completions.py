"""OpenAI's routes for completions: a request's way to a worker, and its text's way back."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from edgeflow.serving import openai_replies
from edgeflow.serving.bodies import Bodies, until_disconnect
from edgeflow.serving.coder import Coder
from edgeflow.serving.limits import CLIENT_LEFT, Limits, Refusal
from edgeflow.serving.metrics import Endpoint
from edgeflow.serving.openai_replies import Answer
from edgeflow.serving.openai_requests import Completion, Fields
from edgeflow.serving.payloads import parse_object
from edgeflow.serving.replies import json_reply, refusal_reply, to_json
from edgeflow.serving.scheduler import TextJob
from edgeflow_runtime import Reply

# The last one stops nginx from holding events back.
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]
_log = logging.getLogger(__name__)


class _EventStream:
    """Server-sent events. The headers wait for the first, so an early error has its own status."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.has_begun = False

    async def write(self, data: bytes, *, is_last: bool = False) -> None:
        if not self.has_begun:
            self.has_begun = True
            start = {"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS}
            await self._send(start)
        event = b"data: " + data + b"\n\n"
        await self._send({"type": "http.response.body", "body": event, "more_body": not is_last})


@dataclass
class Completions:
    """The ASGI application of one route. `decode` and `answer` say which."""

    decode: Callable[[Fields], Completion]
    answer: type[Answer]
    endpoints: Mapping[str, Endpoint]
    bodies: Bodies
    coder: Coder
    limits: Limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, stream = Request(scope, receive), _EventStream(send)
        started, endpoint, status = time.perf_counter(), None, 200
        try:
            async with self.bodies.received(request) as body:
                parse = partial(parse_object, body, self.limits)
                fields = Fields(await self.coder.run(len(body), parse))
                endpoint = requested_endpoint(fields, self.endpoints)
                completion = await self.coder.run(len(body), partial(self.decode, fields))
                answer = self.answer(endpoint.model.name)
                async with aclosing(self._written(endpoint, completion, request)) as written:
                    if completion.is_streamed:
                        await _stream(written, answer, stream, completion.streams_usage)
                    else:
                        await json_reply(await _whole(written, answer))(scope, receive, send)
        except Exception as error:
            refusal = as_refusal(error)
            status, content = refusal.status, openai_replies.error(refusal)
            if stream.has_begun:
                await stream.write(to_json(content), is_last=True)
            else:
                await refusal_reply(content, status)(scope, receive, send)
        if endpoint is not None:
            endpoint.record(status, time.perf_counter() - started)

    async def _written(
        self, endpoint: Endpoint, completion: Completion, request: Request
    ) -> AsyncGenerator[str | Reply, None]:
        """The reply's pieces, and then the reply that has ended.

        The job is stopped if its client leaves, or if it takes too long: for the whole reply, or
        in a stream for the next piece.
        """
        generators = endpoint.model.version.generators
        if generators is None:
            raise Refusal(f'"{endpoint.model.name}" is not a language model', field="model")
        loop, timeout = asyncio.get_running_loop(), self.limits.timeout
        # None says that the job is over, or that the client has left.
        pieces: asyncio.Queue[str | None] = asyncio.Queue()

        def deliver(piece: str) -> None:
            loop.call_soon_threadsafe(pieces.put_nowait, piece)

        job = TextJob(generators, completion.prompt, completion.begin, deliver)
        endpoint.scheduler.submit(job)
        result = asyncio.wrap_future(job.result)
        departure = asyncio.create_task(until_disconnect(request))
        for ending in (result, departure):
            ending.add_done_callback(lambda _: pieces.put_nowait(None))
        deadline = loop.time() + timeout
        try:
            while piece := await asyncio.wait_for(pieces.get(), deadline - loop.time()):
                yield piece
                if completion.is_streamed:
                    deadline = loop.time() + timeout
            if not result.done():
                raise Refusal("the client has left", CLIENT_LEFT)
            yield result.result()
        except TimeoutError:
            raise Refusal(f"there was no result in {timeout:g} seconds", 504) from None
        finally:
            departure.cancel()
            if result.cancel():
                endpoint.scheduler.abandon(job)


def requested_endpoint(request: Fields, endpoints: Mapping[str, Endpoint]) -> Endpoint:
    name = request.required("model", str)
    if name not in endpoints:
        known = ", ".join(endpoints)
        raise Refusal(f'there is no model "{name}"; there are {known}', 404, field="model")
    return endpoints[name]


async def _whole(written: AsyncIterator[str | Reply], answer: Answer) -> openai_replies.Content:
    pieces = []
    while isinstance(piece := await anext(written), str):
        pieces.append(piece)
    return answer.whole("".join(pieces), reply=piece)


async def _stream(
    written: AsyncIterator[str | Reply], answer: Answer, stream: _EventStream, with_usage: bool
) -> None:
    while isinstance(piece := await anext(written), str):
        await stream.write(to_json(answer.chunk(piece, is_first=not stream.has_begun)))
    await stream.write(to_json(answer.chunk("", is_first=not stream.has_begun, ended=piece)))
    if with_usage:
        await stream.write(to_json(answer.usage_chunk(reply=piece)))
    await stream.write(b"[DONE]", is_last=True)


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    _log.error("a request on OpenAI's routes failed", exc_info=error)
    return Refusal(f"the server failed with {type(error).__name__}", 500)
