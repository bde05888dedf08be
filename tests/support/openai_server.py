"""A server on a free port of 127.0.0.1, with OpenAI's client and a plain one."""

import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx
import openai
import uvicorn

from edgeflow.serving import Limits, _bound
from edgeflow.serving.application import Application


@contextmanager
def openai_server(paths, **limits):
    with (
        closing(Application(paths, Limits(**limits))) as application,
        _bound("127.0.0.1", 0) as listener,
    ):
        protocol = application.connections.protocol()
        server = uvicorn.Server(uvicorn.Config(application.routes, http=protocol, log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        direct = openai.DefaultHttpxClient(trust_env=False)
        options = {"api_key": "made-up", "max_retries": 0, "timeout": 60, "http_client": direct}
        try:
            with (
                openai.OpenAI(base_url=f"{url}/v1", **options) as client,
                httpx.Client(base_url=url, trust_env=False, timeout=60) as http,
            ):
                yield SimpleNamespace(client=client, http=http, models=application.models)
        finally:
            server.should_exit = True
            thread.join()
