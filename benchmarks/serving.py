"""Many clients against `edgeflow serve` on loopback, with the model's file replaced half way.

Every answer is held to the bytes that an Interpreter gives. The exit status is 1 if one failed or
was wrong, or if the server's memory grew. Linux only, since memory is read from /proc.

    python benchmarks/serving.py [--clients 64] [--seconds 60] [--json-share 0.25]
"""

from __future__ import annotations

import argparse
import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import edgeflow as ef
from edgeflow.demo import load_digits, network

_SAMPLES = 256
_JSON_LENGTH = "Inference-Header-Content-Length"
_MOST_GROWTH = 1.05


@dataclass
class Record:
    latencies: list[float] = field(default_factory=list)
    answers: Counter[str] = field(default_factory=Counter)
    megabytes: list[float] = field(default_factory=list)


def post(path: str, body: bytes, headers: str = "") -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
    return head.encode() + body


def json_request(image: np.ndarray) -> bytes:
    return post("/v1/models/digits:predict", json.dumps({"instances": image.tolist()}).encode())


def binary_request(image: np.ndarray) -> bytes:
    tensor = {"name": "image", "datatype": "FP32", "shape": image.shape}
    tensor["parameters"] = {"binary_data_size": image.nbytes}
    text = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}).encode()
    return post(
        "/v2/models/digits/infer", text + image.tobytes(), f"{_JSON_LENGTH}: {len(text)}\r\n"
    )


async def read_scores(reader: asyncio.StreamReader) -> bytes | None:
    status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().strip().split("\r\n")
    headers = dict(line.split(": ", 1) for line in lines)
    body = await reader.readexactly(int(headers["content-length"]))
    if status.split()[1] != "200":
        return None
    if length := headers.get(_JSON_LENGTH.lower()):
        return body[int(length) :]
    return np.array(json.loads(body)["predictions"], np.float32).tobytes()


async def client(
    port: int, cases: list[tuple[bytes, bytes, bytes]], deadline: float, record: Record
) -> None:
    """A case is a request, and its answer by the old and the new model."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    seen_new = False
    while (started := time.perf_counter()) < deadline:
        request, old, new = cases[len(record.latencies) % len(cases)]
        writer.write(request)
        scores = await read_scores(reader)
        record.latencies.append(time.perf_counter() - started)
        seen_new |= scores == new
        right = "new" if seen_new else "old"
        verdict = right if scores == (new if seen_new else old) else "wrong"
        record.answers["failed" if scores is None else verdict] += 1
    writer.close()


async def watch(pid: int, seconds: float, served: Path, new: bytes, record: Record) -> None:
    """Ten readings of the server's memory. After the fifth, the file is overwritten in place."""
    for tenth in range(10):
        await asyncio.sleep(seconds / 10)
        status = Path(f"/proc/{pid}/status").read_text()
        record.megabytes.append(int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) * 1024 / 1e6)
        if tenth == 4:
            served.write_bytes(new)


async def measure(folder: Path, options: argparse.Namespace) -> Record:
    served, replacement = folder / "digits.eflow", folder / "new.eflow"
    images = np.split(load_digits()[1][0][:_SAMPLES], _SAMPLES)
    answers = []
    for seed, path in enumerate((served, replacement)):
        ef.random.set_seed(seed)
        interpreter = ef.Interpreter(ef.convert(network(), path).path.read_bytes())
        answers.append([interpreter(image).tobytes() for image in images])
    in_json = round(options.clients * options.json_share)
    cases = [
        list(zip(map(encode, images), *answers, strict=True))
        for encode in (binary_request, json_request)
    ]
    command = [sys.executable, "-m", "edgeflow.cli", "serve", str(served), "--port", "0"]
    record = Record()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            port = int(server.stdout.readline().rpartition(":")[2])
            deadline = time.perf_counter() + options.seconds
            await asyncio.gather(
                watch(server.pid, options.seconds, served, replacement.read_bytes(), record),
                *(
                    client(port, cases[i < in_json], deadline, record)
                    for i in range(options.clients)
                ),
            )
        finally:
            server.terminate()
    return record


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--json-share", type=float, default=0.25, help="the others send binary")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        record = asyncio.run(measure(Path(folder), options))
    answers, memory = record.answers, record.megabytes
    median, slow = np.percentile(record.latencies, [50, 99]) * 1e3
    print(f"{len(record.latencies):,} requests from {options.clients} clients")
    print(
        f"answers     {', '.join(f'{answers[x]:,} {x}' for x in ('old', 'new', 'wrong', 'failed'))}"
    )
    print(f"throughput  {len(record.latencies) / options.seconds:,.0f} a second")
    print(f"latency     median {median:.1f} ms, p99 {slow:.1f} ms")
    print(f"memory      {' '.join(f'{x:.1f}' for x in memory)} MB")
    return int(set(answers) != {"old", "new"} or memory[-1] > _MOST_GROWTH * memory[1])


if __name__ == "__main__":
    sys.exit(main())
