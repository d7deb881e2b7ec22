"""`hf-slu serve` on loopback: one client beside many, their answers, and its memory over many requests."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules

from support import timing  # isort: skip

import argparse
import asyncio
import json
import re
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
from support.experiments import table, write_tables

import hf_slu

_MARKS = 5


class Load(NamedTuple):
    rate: float
    latencies: list[float]
    answers: dict[str, bytes]


@contextmanager
def served(model: str) -> Iterator[tuple[int, int]]:
    """The server's port and process id."""
    command = [sys.executable, "-m", "hf_slu", "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(found[1] for line in server.stderr if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))
            yield int(port), server.pid
        finally:
            server.terminate()


def load(port: int, texts: Iterable[str], clients: int) -> Load:
    """Each client waits for its answer before it asks again. A client library would cost more than the server."""
    remaining = iter(texts)
    latencies = []
    answers = {}

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for text in remaining:
            body = json.dumps({"inputs": text}).encode()
            start = time.perf_counter()
            writer.write(b"POST /tag HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            head = await reader.readuntil(b"\r\n\r\n")
            answers[text] = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            latencies.append(time.perf_counter() - start)
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(answers[text])
        writer.close()

    async def everyone() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    start = time.perf_counter()
    asyncio.run(everyone())
    return Load(len(latencies) / (time.perf_counter() - start), latencies, answers)


def comparable(answer: bytes) -> tuple[Any, list[float]]:
    """An answer without its scores, and those."""
    result = json.loads(answer)
    return result, [part.pop("score") for part in (result["intent"], *result["slots"]) if part]


def measure(model: str, texts: list[str], clients: int, requests: int) -> dict[str, str]:
    with served(model) as (port, process):
        load(port, texts[:100], clients)
        rounds = [[load(port, texts, count) for count in (1, clients)] for _ in range(3)]
        alone, together = (sorted(loads, key=lambda measured: measured.rate)[1] for loads in zip(*rounds, strict=True))
        gaps = []  # between the scores of each text whose answers are otherwise the same
        for text in texts:
            answer, scores = comparable(alone.answers[text])
            batched_answer, batched_scores = comparable(together.answers[text])
            if answer == batched_answer:
                gaps.append(np.abs(np.subtract(scores, batched_scores)).max(initial=0))
        stream = (f"{text} {number}" for number, text in enumerate(cycle(texts)))  # no two alike
        sizes = []
        for _ in range(_MARKS if requests else 0):
            load(port, islice(stream, requests // _MARKS), clients)
            sizes.append(f"{timing.resident_megabytes(process):.0f}")

    def row(measured: Load) -> list[str]:
        rate = f"{measured.rate:.0f} ({measured.rate / alone.rate:.1f}×)"
        return [rate, *(f"{1e3 * seconds:.1f}" for seconds in np.percentile(measured.latencies, [50, 99]))]

    return {
        f"{Path(model).name}: rates": table(
            ("Clients", "Requests a second", "p50, ms", "p99, ms"), [[1, *row(alone)], [clients, *row(together)]]
        ),
        f"{Path(model).name}: answers": f"{len(gaps)} of {len(texts)} are as alone; scores differ by {max(gaps):.1g}.",
        f"{Path(model).name}: memory": f"MB after each {requests // _MARKS:,} more requests: {', '.join(sizes)}.",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="Trained or exported.")
    parser.add_argument("--test_file", help="Its texts are sent. Default: the demo corpus's.")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--requests", type=int, default=100_000, help="Over which memory is watched.")
    parser.add_argument("--output", type=Path, default=Path("runs/server"))
    options = parser.parse_args()
    corpus = hf_slu.load_corpus(options.test_file or "demo")
    texts = list(corpus.get("test", corpus["train"])["text"])
    sections = {"Machine": timing.machine()}
    for model in options.models:
        sections |= measure(model, texts, options.clients, options.requests)
    write_tables(options.output, sections)


if __name__ == "__main__":
    main()
