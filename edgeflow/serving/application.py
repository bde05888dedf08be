"""The routes, and a request's way from its body to its reply."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from edgeflow.serving import (
    metrics,
    open_inference,
    openai_embeddings,
    openai_replies,
    openai_requests,
    tensorflow_api,
)
from edgeflow.serving.bodies import Bodies, until_disconnect
from edgeflow.serving.coder import MOST_BYTES_CODED_IN_THE_LOOP, Coder
from edgeflow.serving.completions import Completions, as_refusal, requested_endpoint
from edgeflow.serving.connections import Connections
from edgeflow.serving.limits import CLIENT_LEFT, Limits, Refusal
from edgeflow.serving.models import ServedModel, Version
from edgeflow.serving.payloads import Call, parse_object
from edgeflow.serving.replies import expected_bytes, json_reply, refusal_reply
from edgeflow.serving.scheduler import Arrays, EmbeddingJob, Job, Scheduler
from edgeflow_converter.base.text_tables import one_line
from edgeflow_converter.importers.downloads import local_source

_Handler = Callable[[Request], Awaitable[Response]]
_Decoder = Callable[[str, Version, bytes, Mapping[str, str], Limits], Call]
# The replies being written or read may add up to this many of the largest.
_LARGEST_REPLIES_HELD = 2
_CHATS, _COMPLETIONS = "/v1/chat/completions", "/v1/completions"
_EMBEDDINGS = "/v1/embeddings"
_log = logging.getLogger(__name__)


class Application:
    """`routes` is the ASGI application."""

    def __init__(self, paths: Sequence[str], limits: Limits) -> None:
        self._limits, self._bodies = limits, Bodies(limits)
        self.connections = Connections(limits)
        self._reply_bytes_in_hand = 0
        self._coder = Coder()
        self.models: dict[str, metrics.Endpoint] = {}
        try:
            for path in paths:
                if (name := Path(path).stem) in self.models:
                    raise ValueError(f'two models would be named "{name}"; rename one of the files')
                model = ServedModel(name, Path(local_source(path)), limits)
                self.models[name] = metrics.Endpoint(model, Scheduler(limits))
        except BaseException:
            self.close()
            raise
        handlers = dict.fromkeys((Refusal, HTTPException), _error_reply)
        self.routes = Starlette(routes=self._routes(), exception_handlers=handlers)

    def close(self) -> None:
        self._coder.close()
        for endpoint in self.models.values():
            endpoint.scheduler.close()
            endpoint.model.close()

    def _routes(self) -> list[Route]:
        def fixed(content: object) -> _Handler:
            async def handler(_: Request) -> Response:
                return json_reply(content)

            return handler

        async def prometheus(_: Request) -> Response:
            return Response(metrics.exposition(self.models), media_type=metrics.CONTENT_TYPE)

        async def openai_models(_: Request) -> Response:
            versions = {name: endpoint.model.version for name, endpoint in self.models.items()}
            listed = [
                openai_replies.model(name, x) for name, x in versions.items() if x.has_openai_route
            ]
            return json_reply({"object": "list", "data": listed})

        shared = (self.models, self._bodies, self._coder, self._limits)
        chats = Completions(openai_requests.chat, openai_replies.ChatAnswer, *shared)
        completions = Completions(openai_requests.completion, openai_replies.TextAnswer, *shared)
        for_each_model = (
            ("POST", "/v2", "/infer", self._inference(open_inference.decode)),
            ("POST", "/v1", ":predict", self._inference(tensorflow_api.decode)),
            ("GET", "/v1", "/metadata", self._description(tensorflow_api.metadata)),
            ("GET", "/v1", "", self._description(_status)),
            ("GET", "/v2", "/ready", self._description(open_inference.readiness)),
            ("GET", "/v2", "/config", self._description(open_inference.configuration)),
            ("GET", "/v2", "", self._description(open_inference.metadata)),
        )
        return [
            *(
                Route(f"{root}/models/{{name}}{version}{action}", handler, methods=[method])
                for method, root, action, handler in for_each_model
                for version in ("", "/versions/{version}")
            ),
            Route("/v1/models", openai_models),
            Route(_CHATS, chats, methods=["POST"]),
            Route(_COMPLETIONS, completions, methods=["POST"]),
            Route(_EMBEDDINGS, self._embeddings, methods=["POST"]),
            Route("/v2", fixed(open_inference.SERVER)),
            Route("/v2/health/live", fixed({"live": True})),
            Route("/v2/health/ready", fixed({"ready": True})),
            Route("/metrics", prometheus),
        ]

    def _find(self, request: Request) -> tuple[metrics.Endpoint, Version]:
        name, number = request.path_params["name"], request.path_params.get("version")
        if name not in self.models:
            raise Refusal(f'there is no model "{name}"; there are {", ".join(self.models)}', 404)
        version = self.models[name].model.version
        if number not in (None, version.number):
            raise Refusal(f'"{name}" is at version {version.number}, not {number}', 404)
        return self.models[name], version

    def _description(self, describe: Callable[[str, Version], object]) -> _Handler:
        async def handler(request: Request) -> Response:
            endpoint, version = self._find(request)
            return json_reply(describe(endpoint.model.name, version))

        return handler

    def _inference(self, decode: _Decoder) -> _Handler:
        async def handler(request: Request) -> Response:
            endpoint, version = self._find(request)
            started = time.perf_counter()
            try:
                if version.generators:
                    name = endpoint.model.name
                    raise Refusal(f'"{name}" is a language model; use {_CHATS} or {_COMPLETIONS}')
                async with self._bodies.received(request) as body:
                    arguments = (endpoint.model.name, version, body, request.headers, self._limits)
                    call = await self._coder.run(len(body), partial(decode, *arguments))
                    job = Job(version, call.signature, call.feeds)
                    results = await self._results(endpoint.scheduler, job, request)
                    reply = await self._reply(call, results)
            except Refusal as refusal:
                reply = _error_reply(request, refusal)
            except Exception as error:
                _log.exception("a request for %s failed", one_line(endpoint.model.name))
                reply = json_reply({"error": f"the server failed with {type(error).__name__}"}, 500)
            endpoint.record(reply.status_code, time.perf_counter() - started)
            return reply

        return handler

    async def _embeddings(self, request: Request) -> Response:
        started, endpoint = time.perf_counter(), None
        try:
            async with self._bodies.received(request) as body:
                parse = partial(parse_object, body, self._limits)
                fields = openai_requests.Fields(await self._coder.run(len(body), parse))
                endpoint = requested_endpoint(fields, self.models)
                name, embedders = endpoint.model.name, endpoint.model.version.embedders
                if embedders is None:
                    raise Refusal(
                        f'"{name}" has no pipeline from text to embeddings', field="model"
                    )
                decode = partial(openai_embeddings.decode, fields, name, embedders.size)
                call = await self._coder.run(len(body), decode)
                job = EmbeddingJob(embedders, call.texts)
                results = await self._results(endpoint.scheduler, job, request)
                reply = await self._reply(call, results)
        except Exception as error:
            reply = _error_reply(request, as_refusal(error))
        if endpoint is not None:
            endpoint.record(reply.status_code, time.perf_counter() - started)
        return reply

    async def _results(
        self, scheduler: Scheduler, job: Job | EmbeddingJob, request: Request
    ) -> Arrays:
        """The job is stopped if it takes too long, or if its client leaves."""
        scheduler.submit(job)
        result = asyncio.wrap_future(job.result)
        departure = asyncio.create_task(until_disconnect(request))
        endings: list[asyncio.Future[Any]] = [result, departure]
        timeout = self._limits.timeout
        try:
            await asyncio.wait(endings, timeout=timeout, return_when=FIRST_COMPLETED)
            if result.done():
                return result.result()
            if departure.done():
                raise Refusal("the client has left", CLIENT_LEFT)
            raise Refusal(f"there was no result in {timeout:g} seconds", 504)
        finally:
            departure.cancel()
            if result.cancel():
                scheduler.abandon(job)

    async def _reply(
        self, call: Call | openai_embeddings.EmbeddingCall, results: Arrays
    ) -> Response:
        size, limit = expected_bytes(results, call.outputs), self._limits.reply_bytes
        if size > limit:
            raise Refusal(f"the reply would be about {size} bytes, over the limit of {limit}", 413)
        if size > MOST_BYTES_CODED_IN_THE_LOOP:
            held = self._reply_bytes_in_hand + self.connections.unread_bytes
            if held + size > _LARGEST_REPLIES_HELD * limit:
                raise Refusal("the server holds too many large replies; try again", 503)
        self._reply_bytes_in_hand += size
        try:
            return await self._coder.run(size, partial(call.reply, results))
        finally:
            self._reply_bytes_in_hand -= size


def _status(name: str, version: Version) -> dict[str, object]:
    """TensorFlow Serving and OpenAI both have this route. Their replies share no field."""
    status = tensorflow_api.status(name, version)
    return status | openai_replies.model(name, version) if version.has_openai_route else status


def _error_reply(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Refusal(error.detail, error.status_code)
    assert isinstance(error, Refusal)
    is_openai = request.scope["path"] in (_CHATS, _COMPLETIONS, _EMBEDDINGS)
    content = openai_replies.error(error) if is_openai else {"error": str(error)}
    return refusal_reply(content, error.status)
