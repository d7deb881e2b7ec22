"""In front of a large model: which requests it gets, and what is learned from its answers."""

import asyncio
import json
import logging
import random
import re
import time

from starlette.requests import Request
from starlette.responses import Response

from hf_slu.assistant.calls.tools import Json
from hf_slu.assistant.server.answer_log import AnswerLog, whole_answer
from hf_slu.assistant.server.bodies import CHAT_BODY, check_body, parse_json_object
from hf_slu.assistant.server.chat import wants_json
from hf_slu.assistant.server.clock import Clock, has_clock, without_clock
from hf_slu.assistant.server.limits import LIMITS, ClientGoneError, RefusalError
from hf_slu.assistant.server.metrics import ANSWERED_BY, Metrics
from hf_slu.assistant.server.offers import narrows_tools
from hf_slu.assistant.server.small_model import OwnAnswer, SmallModel
from hf_slu.assistant.server.upstream import OnAnswer, Upstream

logger = logging.getLogger(__name__)
_HAS_METADATA = re.compile(rb'"metadata"\s*+:')  # inside a message's text, the quotes would be escaped
_THIS_MACHINE = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")


class Fallback:
    """Passes on to a large model what the small one does not answer.

    Args:
        upstream: The large model.
        log: Where its answers go, if anywhere.
        audit: The share of the requests that the small model would answer that is passed on all the same.
        clock: The time and the zone of the requests that give none.
        seed: Of the draws for audits.
    """

    def __init__(
        self,
        upstream: Upstream,
        log: AnswerLog | None = None,
        audit: float = 0,
        clock: Clock | None = None,
        seed: int | None = None,
    ) -> None:
        self.upstream = upstream
        self.metrics = Metrics()
        self._log = log
        self._audit = audit
        self._clock = clock or Clock()
        self._random = random.Random(seed)

    async def complete(
        self, request: Request, content: bytearray, token: str | None, small: SmallModel | None
    ) -> OwnAnswer | Response:
        """The small model's answer, or else the large model's reply."""
        if token is None:
            _refuse_other_sites(request)
        if len(content) > LIMITS["body_bytes"]:
            return await self.pass_on(request, await asyncio.to_thread(_large_content, content), token)
        body = parse_json_object(content)
        clock = self._clock.for_request(body)
        logged_clock = clock.as_logged(small.likely_zone if small else None)
        own = await self._small_answer(small, body, clock, request) if small else None
        draw = self._random.random()
        if own and draw >= self._audit:
            return own

        sampling = {
            "kind": "audited" if own else "passed_on",
            "audit": self._audit if small else 1,  # with no small model, all of the traffic is logged
            "draw": draw,
        }

        # An answer that could use only some of the tools does not show which of them all was right.
        log = self._log if self._log and _could_call(body) and not narrows_tools(body) else None

        async def learn(reply: bytes) -> None:
            message = whole_answer(reply)
            if message is None:
                return
            if small and own and own.answer.calls:
                self.metrics.count_audit(small.agrees(own.answer, message))
            if log:
                chat = {"messages": [*body["messages"], message], "tools": body["tools"]}
                await self._add_row(log, {"sampling": sampling, **logged_clock, **chat})

        sent = json.dumps(without_clock(body)).encode() if has_clock(body) else bytes(content)
        on_answer = learn if own or log else None  # any other stream is not kept in memory
        return await self.pass_on(request, sent, token, on_answer)

    async def pass_on(
        self,
        request: Request,
        content: bytes | None,
        token: str | None,
        on_answer: OnAnswer | None = None,
    ) -> Response:
        response = await self.upstream.pass_on(request, content, token, self.metrics, on_answer)
        response.headers[ANSWERED_BY] = "large"
        return response

    async def _small_answer(
        self, small: SmallModel, unchecked: Json, clock: Clock, request: Request
    ) -> OwnAnswer | None:
        """What the small model cannot read, or has no time for, is for the large one to judge."""
        started = time.perf_counter()
        try:
            body = check_body(CHAT_BODY, unchecked)
            answer = await small.answer(body, clock, request)
        except ClientGoneError:
            raise
        except (RefusalError, RecursionError):
            return None
        except Exception:
            logger.exception("The small model failed, so the request is passed on.")
            return None
        self.metrics.tagging_seconds.observe(time.perf_counter() - started)
        return OwnAnswer(answer, body) if answer.is_answered else None

    async def _add_row(self, log: AnswerLog, fields: Json) -> None:
        try:
            await asyncio.to_thread(log.add, fields)
        except (OSError, RecursionError) as error:  # the client still gets its answer
            logger.error(f"A row of the log is lost: {error}")
            self.metrics.log_rows.labels("lost").inc()
        else:
            self.metrics.log_rows.labels("written").inc()


def _refuse_other_sites(request: Request) -> None:
    """Any page that a browser on this machine shows can send a request to loopback, and so spend the key."""
    origin = request.headers.get("origin")
    if origin is not None and not _THIS_MACHINE.fullmatch(origin):
        raise RefusalError(403, "A web page of another site may use the large model only if the server has a token.")


def _large_content(content: bytearray) -> bytes:
    """A chat that is too large to tag is parsed only if a clock may have to be taken out of it."""
    if _HAS_METADATA.search(content) and has_clock(body := parse_json_object(content)):
        return json.dumps(without_clock(body)).encode()
    return bytes(content)


def _could_call(body: Json) -> bool:
    """Where no call was allowed, an answer in words does not show that none was needed."""
    has_tools = bool(body.get("tools")) and body.get("tool_choice") != "none"
    return has_tools and isinstance(body.get("messages"), list) and not wants_json(body)
