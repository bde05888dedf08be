"""The routes, and a request's way from its body to its reply."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from edgeflow.serving import metrics, open_inference, tensorflow_api
from edgeflow.serving.bodies import Bodies
from edgeflow.serving.limits import Limits, Refusal
from edgeflow.serving.models import ServedModel, Version
from edgeflow.serving.payloads import Call, json_reply
from edgeflow.serving.scheduler import Job, Scheduler
from edgeflow_converter.downloads import local_source

_Result = TypeVar("_Result")
_Handler = Callable[[Request], Awaitable[Response]]
_Decoder = Callable[[str, Version, bytes, Mapping[str, str]], Call]
# Coding less than this takes less time than handing it to a thread.
_MOST_BYTES_CODED_IN_THE_LOOP = 1 << 16
_log = logging.getLogger(__name__)


class Application:
    """`routes` is the ASGI application."""

    def __init__(self, paths: Sequence[str], limits: Limits) -> None:
        self._limits, self._bodies = limits, Bodies(limits)
        # Parsed JSON is many times its text's size, so large bodies take turns.
        self._coder = ThreadPoolExecutor(1)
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
        handlers: dict[Any, Any] = dict.fromkeys((Refusal, HTTPException), _error_reply)
        self.routes = Starlette(routes=self._routes(), exception_handlers=handlers)

    def close(self) -> None:
        self._coder.shutdown()
        for endpoint in self.models.values():
            endpoint.scheduler.close()
            endpoint.model.close()

    def _routes(self) -> list[Route]:
        def fixed(content: Any) -> _Handler:
            async def handler(_: Request) -> Response:
                return json_reply(content)

            return handler

        async def prometheus(_: Request) -> Response:
            return Response(metrics.exposition(self.models), media_type=metrics.CONTENT_TYPE)

        for_each_model = (
            ("POST", "/v2", "/infer", self._inference(open_inference.decode)),
            ("POST", "/v1", ":predict", self._inference(tensorflow_api.decode)),
            ("GET", "/v1", "/metadata", self._description(tensorflow_api.metadata)),
            ("GET", "/v1", "", self._description(tensorflow_api.status)),
            (
                "GET",
                "/v2",
                "/ready",
                self._description(lambda name, _: {"name": name, "ready": True}),
            ),
            ("GET", "/v2", "", self._description(open_inference.metadata)),
        )
        return [
            *(
                Route(f"{root}/models/{{name}}{version}{action}", handler, methods=[method])
                for method, root, action, handler in for_each_model
                for version in ("", "/versions/{version}")
            ),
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

    def _description(self, describe: Callable[[str, Version], Any]) -> _Handler:
        async def handler(request: Request) -> Response:
            endpoint, version = self._find(request)
            return json_reply(describe(endpoint.model.name, version))

        return handler

    def _inference(self, decode: _Decoder) -> _Handler:
        async def handler(request: Request) -> Response:
            endpoint, version = self._find(request)
            started = time.perf_counter()
            try:
                async with self._bodies.received(request) as body:
                    arguments = (endpoint.model.name, version, body, request.headers)
                    call = await self._coded(len(body), decode, *arguments)
                    results = await self._results(
                        endpoint.scheduler, Job(version, call.signature, call.feeds)
                    )
                    reply = await self._coded(
                        sum(y.nbytes for y in results.values()), call.reply, results
                    )
            except Refusal as refusal:
                reply = _error_reply(request, refusal)
            except Exception as error:
                _log.exception("a request for %s failed", endpoint.model.name)
                reply = json_reply({"error": f"the server failed with {type(error).__name__}"}, 500)
            endpoint.record(reply.status_code, time.perf_counter() - started)
            return reply

        return handler

    async def _results(self, scheduler: Scheduler, job: Job) -> dict[str, Any]:
        scheduler.submit(job)
        try:
            async with asyncio.timeout(self._limits.timeout):
                return await asyncio.wrap_future(job.result)
        except TimeoutError:
            raise Refusal(f"there was no result in {self._limits.timeout:g} seconds", 504) from None
        finally:
            if not job.result.done():
                scheduler.abandon(job)

    async def _coded(self, size: int, function: Callable[..., _Result], *arguments: Any) -> _Result:
        if size <= _MOST_BYTES_CODED_IN_THE_LOOP:
            return function(*arguments)
        return await asyncio.wrap_future(self._coder.submit(function, *arguments))


def _error_reply(_: Request, error: Refusal | HTTPException) -> Response:
    if isinstance(error, HTTPException):
        return json_reply({"error": error.detail}, error.status_code)
    reply = json_reply({"error": str(error)}, error.status)
    if error.status == 503:
        reply.headers["Retry-After"] = "1"
    return reply
