"""The routes."""

import json
import time
from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

import hf_slu
from hf_slu.server.batching import Batcher
from hf_slu.server.bodies import CHAT_BODY, PARSE_BODY, TAG_BODY, check_body, check_token, described, read_json
from hf_slu.server.chat import Chat
from hf_slu.server.completions import completion, events
from hf_slu.server.limits import LIMITS, RefusalError
from hf_slu.server.rasa_results import RANKING_LENGTH, RasaForm
from hf_slu.tagging.inputs import is_one_input
from hf_slu.tagging.options import Options
from hf_slu.tagging.tagger import Tagger

_DESCRIPTION = """Intents and slots. A refusal has a 4xx or 503 status, and the body `{"error": "..."}`,
which under `/v1` is OpenAI's `{"error": {"message": "..."}}`.

If the server has a token, send `Authorization: Bearer TOKEN` or `?token=TOKEN`. `/status` lists the limits."""
_PAGE_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; connect-src 'self'; img-src data:"
)


def create_app(tagger: Tagger, model_name: str, token: str | None = None, when_unsure: str = "answer") -> FastAPI:
    app = FastAPI(title="hf-slu", version=hf_slu.__version__, description=_DESCRIPTION, redoc_url=None)
    batcher, config = Batcher(tagger), tagger.backend.config
    rasa = RasaForm(config.intents, tagger.preprocessor.schema)
    page = Path(__file__).with_name("page.html").read_text(encoding="utf-8")

    @app.post("/tag", openapi_extra=described(TAG_BODY))
    async def tag(request: Request) -> Response:
        """A result for one input, or a list of results for a list."""
        check_token(token, request)
        check_body(TAG_BODY, body := await read_json(request))
        inputs, parameters = body["inputs"], body.get("parameters") or {}
        options = Options(is_split_into_words=bool(parameters.get("is_split_into_words")))
        if not isinstance(inputs, list) or is_one_input(inputs, options):
            return _json((await batcher.tag([inputs], parameters, request.receive))[0])
        return _json(await batcher.tag(inputs, parameters, request.receive))

    @app.post("/model/parse", openapi_extra=described(PARSE_BODY))
    async def parse(request: Request) -> Response:
        """Rasa's route. Below the threshold, the intent is `nlu_fallback`."""
        body = await read_json(request)
        check_token(token, request, body.get("token") if isinstance(body, dict) else None)
        check_body(PARSE_BODY, body)
        if payload := rasa.from_payload(body["text"]):
            return _json(payload)
        ranked = {"top_k": tagger.options.top_k or RANKING_LENGTH} if config.intents else {}
        [result] = await batcher.tag([body["text"]], ranked, request.receive)
        return _json(rasa.from_result(result, float(tagger.options.threshold or 0)))

    if config.tools:
        _add_chat_routes(app, Chat(tagger, when_unsure == "error"), batcher, model_name, token)

    @app.get("/status")
    async def status(request: Request) -> Response:
        """The model, and the limits on a request."""
        check_token(token, request)
        model = {
            "model": model_name,
            "model_type": config.model_type,
            "intents": config.intents,
            "slots": tagger.labels,
            "commands": config.commands,
            "tools": [tool["name"] for tool in config.tools],
            "languages": tagger.preprocessor.schema.language.split(","),
        }
        thresholds = {"threshold": tagger.options.threshold, "automatic_threshold": config.intent_threshold}
        return _json({**model, "exported": hasattr(config, "export"), **thresholds, "limits": LIMITS})

    @app.get("/version")
    async def version() -> Response:
        """The health check. It needs no token, and fails while a worker is stuck."""
        batcher.check_health()
        return _json({"version": hf_slu.__version__})

    @app.get("/", response_class=HTMLResponse)
    async def try_it() -> Response:
        """A page to try the model on."""
        return HTMLResponse(page, headers={"Content-Security-Policy": _PAGE_POLICY})

    for kind in (RefusalError, HTTPException, RecursionError, Exception):
        app.add_exception_handler(kind, _refuse)
    return app


def _add_chat_routes(app: FastAPI, chat: Chat, batcher: Batcher, model_name: str, token: str | None) -> None:
    listed = {"id": model_name, "object": "model", "created": int(time.time()), "owned_by": "hf-slu"}

    @app.post("/v1/chat/completions", openapi_extra=described(CHAT_BODY))
    async def complete(request: Request) -> Response:
        """OpenAI's route: calls of the offered tools, or words. `model` and the settings of sampling are ignored."""
        check_token(token, request)
        check_body(CHAT_BODY, body := await read_json(request))
        answer = await chat.answer(body, partial(batcher.tag, receive=request.receive))
        if not answer.calls and (body.get("response_format") or {}).get("type", "text") != "text":
            raise RefusalError(422, "This model writes no JSON but its tools' arguments. Offer the schema as a tool.")
        whole = completion(answer, model_name)
        if not body.get("stream"):
            return _json(whole)
        with_usage = bool((body.get("stream_options") or {}).get("include_usage"))
        return Response(events(whole, with_usage), media_type="text/event-stream")

    @app.get("/v1/models")
    async def models(request: Request) -> Response:
        """OpenAI's list, with the one model."""
        check_token(token, request)
        return _json({"object": "list", "data": [listed]})


async def _refuse(request: Request, error: Exception) -> Response:
    is_openai = request.scope["path"].startswith("/v1/")
    status, message = 500, "The server failed. Its log has the cause."
    headers: Any = None
    if isinstance(error, HTTPException):
        hint = " Only a model trained with --tools has OpenAI's chat routes." * is_openai
        status, message, headers = error.status_code, f"{error.detail}.{hint} See /docs.", error.headers
    elif isinstance(error, RefusalError):
        status, message = error.status, str(error)[:2000]
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status)
    elif isinstance(error, RecursionError):
        status, message = 400, "The request is nested too deeply."
    kind = "unsure" if status == 422 else "invalid_request_error" if status < 500 else "server_error"
    in_full = {"message": message, "type": kind, "param": None, "code": None}
    return _json({"error": in_full if is_openai else message}, status, headers)


def _json(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(json.dumps(content, allow_nan=False), status, headers, "application/json")
