"""A request: its token, its JSON within the limits, its types, and its description for OpenAPI."""

import asyncio
import hmac
import json
import math
from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, get_args, get_origin

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from starlette.requests import ClientDisconnect, Request
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from hf_slu.server.limits import LIMITS, RefusalError, check_limit
from hf_slu.tagging.options import OPTIONS
from hf_slu.values.schema import Schema

_IN_JSON: dict[Any, Any] = {
    tuple: list[str] | str,
    float: float | Literal["auto"],
    datetime: str,
    Schema: dict[str, Any],
}


def _parameter(name: str) -> Any:
    kind = (get_args(OPTIONS[name].type) or [OPTIONS[name].type])[0]
    described = Field(description=OPTIONS[name].metadata["help"])
    return Annotated[_IN_JSON.get(get_origin(kind) or kind, kind) | None, described]


# An unknown name is left for the Tagger, which knows the nearest one.
Parameters = with_config(ConfigDict(extra="allow"))(
    TypedDict("Parameters", {name: _parameter(name) for name in OPTIONS}, total=False)  # type: ignore[operator]
)


@with_config(ConfigDict(extra="forbid"))
class TagBody(TypedDict):
    inputs: Annotated[
        Any,
        Field(
            description="A text, an object with `text` or `hypotheses` and perhaps `previous`, or a list of these.",
            examples=["two pairs by friday"],
        ),
    ]
    parameters: NotRequired[Annotated[Parameters | None, Field(examples=[{}])]]  # type: ignore[valid-type]


class ParseBody(TypedDict):
    text: Annotated[str, Field(examples=["two pairs by friday"])]
    message_id: NotRequired[Any]
    token: NotRequired[str | None]


class ChatBody(TypedDict):
    messages: Annotated[list[dict[str, Any]], Field(examples=[[{"role": "user", "content": "gym lights off"}]])]
    tools: NotRequired[list[dict[str, Any]] | None]
    tool_choice: NotRequired[str | dict[str, Any] | None]
    parallel_tool_calls: NotRequired[bool | None]
    response_format: NotRequired[dict[str, Any] | None]
    n: NotRequired[Literal[1] | None]
    stream: NotRequired[bool | None]
    stream_options: NotRequired[dict[str, Any] | None]


TAG_BODY, PARSE_BODY, CHAT_BODY = TypeAdapter(TagBody), TypeAdapter(ParseBody), TypeAdapter(ChatBody)


def check_token(token: str | None, request: Request, in_body: object = None) -> None:
    if token is None:
        return
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    bearer = bearer.strip(" \t") if scheme.lower() == "bearer" else ""
    # A header is bytes, which Starlette reads as Latin-1. curl sends a token as UTF-8, and Python as Latin-1.
    offered = [bearer, bearer.encode("latin-1").decode(errors="surrogateescape"), request.query_params.get("token")]
    if not any(hmac.compare_digest(_bytes(one), _bytes(token)) for one in (*offered, in_body) if isinstance(one, str)):
        raise RefusalError(401, "The token is missing or wrong.")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _finite(number: str) -> str:
    """JSON sets no bound on a number, but one past the range of a float can be neither used nor sent back."""
    if math.isinf(float(number)):
        raise RefusalError(400, f"The number {number[:20]}{'...' * (len(number) > 20)} is too large.")
    return number


FINITE_NUMBERS: dict[str, Any] = {  # for `json.loads`
    "parse_int": lambda number: int(_finite(number)),
    "parse_float": lambda number: float(_finite(number)),
}


async def read_json(request: Request) -> Any:
    """Whatever the Content-Type says, since Rasa's own `curl` examples send none."""
    check_limit("body_bytes", int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async with asyncio.timeout(LIMITS["seconds"]):
            async for part in request.stream():
                body += part
                check_limit("body_bytes", len(body))
        return json.loads(body, **FINITE_NUMBERS)
    except (TimeoutError, ClientDisconnect) as error:
        raise RefusalError(408, f"The body did not arrive within {LIMITS['seconds']} seconds.") from error
    except (ValueError, RecursionError) as error:
        raise RefusalError(400, f"The body is not valid JSON: {error}.") from error


def check_body(form: TypeAdapter[Any], body: Any) -> None:
    if not isinstance(body, dict):
        raise RefusalError(400, "The body must be a JSON object.")
    try:
        form.validate_python(body, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise RefusalError(400, f"{'.'.join(map(str, first['loc'][:2]))}: {first['msg']}.") from error


def described(form: TypeAdapter[Any]) -> dict[str, Any]:
    """For a route's `openapi_extra`, with what it refers to written in place."""
    schema = form.json_schema()
    for name, definition in schema.pop("$defs", {}).items():
        schema["properties"][name.lower()]["anyOf"][0] = definition
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
