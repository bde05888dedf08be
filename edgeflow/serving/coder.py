"""Decoding bodies and encoding replies without holding up the event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Result = TypeVar("_Result")
# Coding less than this takes less time than handing it to a thread.
MOST_BYTES_CODED_IN_THE_LOOP = 1 << 16


class Coder:
    def __init__(self) -> None:
        # Parsed JSON is many times its text's size, so large bodies take turns.
        self._thread = ThreadPoolExecutor(1)

    async def run(self, size: int, code: Callable[[], _Result]) -> _Result:
        if size <= MOST_BYTES_CODED_IN_THE_LOOP:
            return code()
        return await asyncio.wrap_future(self._thread.submit(code))

    def close(self) -> None:
        self._thread.shutdown()
