"""Requests that wait together are tagged together, on a thread that leaves the server free to answer."""

import asyncio
import json
import time
from collections import defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from hf_slu.server.limits import LIMITS, RefusalError, is_costly
from hf_slu.tagging.tagged_batch import Result
from hf_slu.tagging.tagger import Tagger

_SHARING = 64  # requests in one batch
_TEXTS_BETWEEN_LOOKS = 32  # at the clock

Outcome = list[Result] | Exception


class _Job(NamedTuple):
    inputs: list[Any]
    parameters: dict[str, Any]
    outcome: "asyncio.Future[Outcome]"


class Batcher:
    """Costly requests have a queue and a thread of their own, so that short ones never stand behind them."""

    def __init__(self, tagger: Tagger) -> None:
        self._cheap = _Queue(tagger, LIMITS["waiting_requests"], _SHARING)
        self._costly = _Queue(tagger, LIMITS["waiting_costly_requests"], 1)

    async def tag(self, inputs: list[Any], parameters: dict[str, Any]) -> list[Result]:
        queue = self._costly if is_costly(inputs, parameters) else self._cheap
        outcome = await queue.add(inputs, parameters)
        if isinstance(outcome, TypeError | ValueError):
            raise RefusalError(400, str(outcome))
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


class _Queue:
    def __init__(self, tagger: Tagger, capacity: int, sharing: int) -> None:
        self._tagger, self._capacity, self._sharing = tagger, capacity, sharing
        self._waiting: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1, "hf-slu")
        self._draining: asyncio.Task[None] | None = None

    def add(self, inputs: list[Any], parameters: dict[str, Any]) -> "asyncio.Future[Outcome]":
        if len(self._waiting) >= self._capacity:
            raise RefusalError(503, f"The server is busy: {self._capacity} such requests are waiting. Try again.")
        self._waiting.append(job := _Job(inputs, parameters, asyncio.get_running_loop().create_future()))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return job.outcome

    async def _drain(self) -> None:
        """A batch is whatever arrived while the last one ran, so a lone request waits for nothing."""
        while self._waiting:
            alike = defaultdict(list)
            for job in (self._waiting.popleft() for _ in range(min(len(self._waiting), self._sharing))):
                alike[json.dumps(job.parameters) if self._sharing > 1 else ""].append(job)
            for jobs in alike.values():
                outcomes = await asyncio.get_running_loop().run_in_executor(self._thread, self._outcomes, jobs)
                for job, outcome in zip(jobs, outcomes, strict=True):
                    if not job.outcome.done():
                        job.outcome.set_result(outcome)

    def _outcomes(self, jobs: list[_Job]) -> list[Outcome]:
        try:
            results = iter(self._results([one for job in jobs for one in job.inputs], jobs[0].parameters))
        except Exception as error:  # it is some one request's, and the others must not share it
            return [error] if len(jobs) == 1 else [self._outcomes([job])[0] for job in jobs]
        return [[next(results) for _ in job.inputs] for job in jobs]

    def _results(self, inputs: list[Any], parameters: dict[str, Any]) -> list[Result]:
        tagger, deadline = self._tagger.configured(**parameters), time.monotonic() + LIMITS["seconds"]
        size = 1 if parameters.get("schema") else _TEXTS_BETWEEN_LOOKS  # a pattern may take a second on each text
        results: list[Result] = []
        for start in range(0, len(inputs), size):
            if time.monotonic() > deadline:
                raise RefusalError(413, f"The request took over {LIMITS['seconds']} seconds. Send fewer texts at once.")
            results += tagger(inputs[start : start + size])
        return results
