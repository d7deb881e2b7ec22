"""Requests that wait together are tagged together, on threads that leave the server free to answer."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

from starlette.types import Receive

from hf_slu.server.limits import LIMITS, RefusalError, check_answer, is_costly
from hf_slu.tagging.tagger import Tagger
from hf_slu.text.stopping import is_abandoned

_SHARING = 64  # requests in one batch
# No estimate of cost is always right, so a batch that runs long is left to its thread, and the next takes another.
_PATIENCE, _THREADS = 0.25, 4
_SECONDS_TO_STOP = 5.0  # a thread that is still at work so long after its time limit is stuck
_STUCK = "The server is stuck on an earlier request. Restart it if this lasts."

Results = list[dict[str, Any]]


@dataclass(eq=False)
class _Job:
    inputs: list[Any]
    parameters: dict[str, Any]
    kind: str  # jobs of one kind can share a batch
    outcome: "asyncio.Future[Results | BaseException]"

    def settle(self, outcome: Results | BaseException) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)


class Batcher:
    """Costly requests have a queue and a thread of their own, so that short ones never stand behind them."""

    def __init__(self, tagger: Tagger) -> None:
        self._cheap = _Queue(tagger, LIMITS["waiting_requests"], _SHARING, _THREADS)
        self._costly = _Queue(tagger, LIMITS["waiting_costly_requests"], 1, 1)

    async def tag(self, inputs: list[Any], parameters: dict[str, Any], receive: Receive | None = None) -> Results:
        """A result for each input, within the limits. `receive` is the request's, which says if its client leaves."""
        job = _Job(inputs, parameters, json.dumps(parameters), asyncio.get_running_loop().create_future())
        queue = self._costly if is_costly(inputs, parameters) else self._cheap
        queue.add(job)
        watching = asyncio.create_task(_watch(receive, job)) if receive else None
        try:
            outcome = await job.outcome
        finally:
            queue.waiting.pop(job, None)
            if watching:
                watching.cancel()
        if isinstance(outcome, TypeError | ValueError):
            raise RefusalError(400, str(outcome))
        if isinstance(outcome, RefusalError | RecursionError):
            raise outcome
        if isinstance(outcome, BaseException):  # as it is, StopIteration or SystemExit would upset the event loop
            raise RuntimeError("Tagging failed.") from outcome
        return outcome

    def check_health(self) -> None:
        if self._cheap.stuck or self._costly.stuck:
            raise RefusalError(503, _STUCK)


async def _watch(receive: Receive, job: _Job) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    job.settle(RefusalError(408, "The client has gone."))


class _Queue:
    def __init__(self, tagger: Tagger, capacity: int, sharing: int, threads: int) -> None:
        self._tagger, self._capacity, self._sharing, self._threads = tagger, capacity, sharing, threads
        self._pool = ThreadPoolExecutor(threads, "hf-slu")
        self._draining: asyncio.Task[None] | None = None
        self._running: set[asyncio.Task[None]] = set()
        self.waiting: dict[_Job, None] = {}
        self.stuck = 0  # threads

    def add(self, job: _Job) -> None:
        if self.stuck == self._threads:
            raise RefusalError(503, _STUCK)
        if len(self.waiting) >= self._capacity:
            raise RefusalError(503, f"The server is busy: {self._capacity} such requests are waiting. Try again.")
        self.waiting[job] = None
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        """A batch is whatever arrived while the last one ran, so a lone request waits for nothing."""
        while self.waiting:
            kind = next(iter(self.waiting)).kind
            jobs = list(islice((job for job in self.waiting if job.kind == kind), self._sharing))
            for job in jobs:
                del self.waiting[job]
            self._running.add(task := asyncio.create_task(self._serve(jobs)))
            task.add_done_callback(self._running.discard)
            await asyncio.wait([task], timeout=_PATIENCE)
            if len(self._running) == self._threads:
                await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)

    async def _serve(self, batch: list[_Job]) -> None:
        await self._run(batch, batch)
        for job in batch:  # a fault in a shared batch is some one request's, and the others must not share it
            if not job.outcome.done():
                await self._run([job], batch)

    async def _run(self, jobs: list[_Job], batch: list[_Job]) -> None:
        """Settles the jobs, unless there are several and they fail."""
        is_late = False

        def is_unwanted() -> bool:
            return is_late or all(job.outcome.done() for job in jobs)

        work = asyncio.get_running_loop().run_in_executor(self._pool, self._results, jobs, is_unwanted)
        is_late = not (await asyncio.wait([work], timeout=LIMITS["seconds"]))[0]
        outcome = _too_slow() if is_late else work.result()
        if not isinstance(outcome, BaseException):
            for job, results in zip(jobs, outcome, strict=True):
                job.settle(results)
        elif len(jobs) == 1:
            jobs[0].settle(outcome)
        if is_late and not (await asyncio.wait([work], timeout=_SECONDS_TO_STOP))[0]:
            self.stuck += 1
            for job in (*batch, *(self.waiting if self.stuck == self._threads else ())):
                job.settle(RefusalError(503, _STUCK))
            await work
            self.stuck -= 1

    def _results(self, jobs: list[_Job], is_unwanted: Callable[[], bool]) -> list[Results] | BaseException:
        is_abandoned.set(is_unwanted)
        try:
            # An iterator is always several inputs, whereas a list of texts may be one text's words.
            results = self._tagger.configured(**jobs[0].parameters)(one for job in jobs for one in job.inputs)
            return [check_answer([next(results) for _ in job.inputs]) for job in jobs]
        except BaseException as error:  # even a panic in a library's native code fails one request, and no more
            return error


def _too_slow() -> RefusalError:
    return RefusalError(413, f"The request took over {LIMITS['seconds']} seconds. Send fewer texts at once.")
