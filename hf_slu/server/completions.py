"""An answer in the forms of OpenAI's chat completions: whole, or as a stream of chunks."""

import json
import time
from uuid import uuid4

from hf_slu.calls.tools import Json
from hf_slu.server.chat import Answer

_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}  # nothing is generated, or billed


def completion(answer: Answer, model: str) -> Json:
    calls = [
        {
            "id": f"call_{uuid4().hex[:24]}",
            "type": "function",
            "function": {"name": one["name"], "arguments": json.dumps(one["arguments"], ensure_ascii=False)},
        }
        for one in answer.calls
    ]
    message = {"role": "assistant", "content": answer.words or None, **({"tool_calls": calls} if calls else {})}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "tool_calls" if calls else "stop"}
    about = {"id": f"chatcmpl-{uuid4().hex}", "object": "chat.completion", "created": int(time.time()), "model": model}
    return {**about, "choices": [choice], "usage": _USAGE}


def events(whole: Json, with_usage: bool) -> str:
    """Home Assistant reads only the first call of a chunk, and nothing of the chunk that gives the reason."""
    [choice] = whole["choices"]
    message, about = choice["message"], {**whole, "object": "chat.completion.chunk", "usage": None}
    deltas: list[Json] = [{"role": "assistant"}, *[{"content": message["content"]}] * bool(message["content"])]
    deltas += [{"tool_calls": [{"index": at, **call}]} for at, call in enumerate(message.get("tool_calls", ()))]
    parts = [*((delta, None) for delta in deltas), ({}, choice["finish_reason"])]
    chunks = [{**about, "choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in parts]
    chunks += [{**about, "choices": [], "usage": whole["usage"]}] * with_usage
    return "".join(f"data: {data}\n\n" for data in (*map(json.dumps, chunks), "[DONE]"))
