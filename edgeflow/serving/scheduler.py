"""One model's queue and workers. Requests that wait together run together, where that is exact."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np

from edgeflow.serving.embedders import Embedders
from edgeflow.serving.generators import Generators
from edgeflow.serving.limits import Limits, Refusal
from edgeflow.serving.models import Version
from edgeflow_converter.ir import Array
from edgeflow_runtime import Error, Generator, Interpreter, OutOfMemory, Pipeline, Reply

Arrays = dict[str, Array]
_Engine = Interpreter | Generator | Pipeline
_SECONDS_BETWEEN_CANCELS = 0.1


@dataclass(eq=False)
class Job:
    version: Version
    signature: str
    feeds: Arrays
    result: Future[Arrays] = field(default_factory=Future)
    # Jobs with equal keys may share a run; None never does.
    key: Hashable = None
    rows: int = 0
    running_on: _Engine | None = None
    abandoned: bool = False

    def __post_init__(self) -> None:
        self.result.set_running_or_notify_cancel()
        ports = self.version.signatures[self.signature]
        counts = {array.shape[:1] for array in self.feeds.values()}
        if ports.independent_rows and not ports.states and len(counts) == 1 and () not in counts:
            ((self.rows,),) = counts
            shapes = tuple(self.feeds[spec.name].shape[1:] for spec in ports.inputs)
            self.key = (self.version, self.signature, shapes) if self.rows else None


@dataclass(eq=False)
class TextJob:
    """A reply for a language model to write. The worker calls `deliver` with each piece."""

    generators: Generators
    prompt: str
    begin: Callable[[Generator], Reply]
    deliver: Callable[[str], object]
    result: Future[Reply] = field(default_factory=Future)
    running_on: _Engine | None = None
    abandoned: bool = False

    def __post_init__(self) -> None:
        self.result.set_running_or_notify_cancel()


@dataclass(eq=False)
class EmbeddingJob:
    """Its results have a row for each text: "embeddings", "read_tokens" and "dropped_tokens"."""

    embedders: Embedders
    texts: Sequence[str]
    result: Future[Arrays] = field(default_factory=Future)
    running_on: _Engine | None = None
    abandoned: bool = False

    def __post_init__(self) -> None:
        self.result.set_running_or_notify_cancel()


AnyJob = Job | TextJob | EmbeddingJob


class Scheduler:
    """A free worker starts at once, so batching adds no delay: batches form only under load."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._queue: deque[AnyJob] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self.runs = 0
        self.jobs_run = 0
        count = limits.worker_count
        self._workers = [threading.Thread(target=self._work, daemon=True) for _ in range(count)]
        for worker in self._workers:
            worker.start()

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def submit(self, job: AnyJob) -> None:
        with self._changed:
            if len(self._queue) >= self._limits.queue_length:
                raise Refusal(f"the queue is full, at {len(self._queue)} requests; try again", 503)
            self._queue.append(job)
            self._changed.notify()

    def abandon(self, job: AnyJob) -> None:
        """Stops a job that nobody waits for. Any that shared its run are run again.

        A run that is only just starting misses a cancellation, so this repeats until it has ended.
        """
        with self._changed:
            job.abandoned = True
            if job in self._queue:
                self._queue.remove(job)
            elif job.running_on is not None:
                job.running_on.cancel()
                again = threading.Timer(_SECONDS_BETWEEN_CANCELS, self.abandon, [job])
                again.daemon = True
                again.start()

    def close(self) -> None:
        """Returns when every job that was submitted is done."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for worker in self._workers:
            worker.join()

    def _work(self) -> None:
        while work := self._next_work():
            if isinstance(work, TextJob):
                self._write(work)
            elif isinstance(work, EmbeddingJob):
                self._embed(work)
            elif len(work) == 1 or not self._ran_together(work):
                self._run_apart(work)
            del work  # or an idle worker would keep a replaced model alive

    def _next_work(self) -> list[Job] | TextJob | EmbeddingJob:
        """A batch, or a job that runs alone; an empty batch once the scheduler is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            if not self._queue:
                return []
            first = self._queue.popleft()
            if not isinstance(first, Job):
                return first
            jobs, rows = [first], first.rows
            others = self._queue if first.key is not None else ()
            for job in [x for x in others if isinstance(x, Job) and x.key == first.key]:
                if rows + job.rows <= self._limits.batch_rows:
                    self._queue.remove(job)
                    jobs.append(job)
                    rows += job.rows
            return jobs

    def _ran_together(self, jobs: Sequence[Job]) -> bool:
        """If not, the fault may be any one job's, so each has to run alone."""
        try:
            joined = {name: np.concatenate([x.feeds[name] for x in jobs]) for name in jobs[0].feeds}
            results = self._run(jobs, joined)
        except Exception:
            return False
        start = 0
        for job in jobs:
            job.result.set_result({k: y[start : start + job.rows] for k, y in results.items()})
            start += job.rows
        return True

    def _run_apart(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            try:
                job.result.set_result(self._run([job], job.feeds))
            except Exception as error:
                job.result.set_exception(self._for_the_client(error))

    def _for_the_client(self, error: Exception) -> Exception:
        """The runtime's errors are the request's fault. Any other is the server's."""
        if isinstance(error, OutOfMemory):
            limit = f"a run may take {self._limits.memory_bytes} bytes"
            return Refusal(f"{limit}, and this needs more: {error}", 413)
        return Refusal(str(error)) if isinstance(error, Error) else error

    @contextmanager
    def _running(self, jobs: Sequence[AnyJob], engine: _Engine) -> Iterator[None]:
        """Within the block, `abandon` cancels the engine."""
        with self._changed:
            if any(job.abandoned for job in jobs):
                raise Refusal("the request was abandoned", 504)
            for job in jobs:
                job.running_on = engine
            self.runs += 1
            self.jobs_run += len(jobs)
        try:
            yield
        finally:
            with self._changed:
                for job in jobs:
                    job.running_on = None

    def _write(self, job: TextJob) -> None:
        size, limit = 0, self._limits.reply_bytes
        try:
            with job.generators.lent(job.prompt) as generator, self._running([job], generator):
                reply = job.begin(generator)
                for piece in reply:
                    size += len(piece.encode())
                    if size > limit:
                        raise Refusal(f"the reply is over the limit of {limit} bytes", 413)
                    job.deliver(piece)
            job.result.set_result(reply)
        except Exception as error:
            job.result.set_exception(self._for_the_client(error))

    def _embed(self, job: EmbeddingJob) -> None:
        try:
            with job.embedders.lent() as pipeline, self._running([job], pipeline):
                results = pipeline._results(job.texts)
            job.result.set_result(
                {
                    "embeddings": np.stack([each.values for each in results]),
                    "read_tokens": np.array([each.read_tokens for each in results]),
                    "dropped_tokens": np.array([each.dropped_tokens for each in results]),
                }
            )
        except Exception as error:
            job.result.set_exception(self._for_the_client(error))

    def _run(self, jobs: Sequence[Job], feeds: Arrays) -> Arrays:
        version = jobs[0].version
        with suppress(OutOfMemory):
            return self._run_on(version.interpreter(), jobs, feeds)
        # What an interpreter took for earlier runs counts against its limit, so a new one may do.
        return self._run_on(version.new_interpreter(), jobs, feeds)

    def _run_on(self, interpreter: Interpreter, jobs: Sequence[Job], feeds: Arrays) -> Arrays:
        """The interpreter is kept for later runs, unless it has run out of memory."""
        version, signature = jobs[0].version, jobs[0].signature
        is_reusable = True
        try:
            if version.signatures[signature].states:
                interpreter.reset_state()
            with self._running(jobs, interpreter):
                return interpreter.run(feeds, signature)
        except OutOfMemory:
            is_reusable = False
            raise
        finally:
            if is_reusable:
                version.idle.append(interpreter)
