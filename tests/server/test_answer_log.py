"""The log of the large model's answers, audits, and the flags for both."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from datetime import datetime

import openai
import pytest
from stand_in_llm import completion, events, streamed
from tiny import TOOLS, call, lights

from hf_slu.assistant.alignment.call_checks import fitting_rows
from hf_slu.assistant.data.files import read_path
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.tools.tool_file import read_tools
from hf_slu.assistant.server.answer_log import AnswerLog

KNOWN, UNKNOWN = "turn on the gym lights", "tell me a joke"
GYM, TIMER = lights("gym", True), call("start_timer", minutes=3)


def learned(log):
    """The texts and calls of a log that must have no problem."""
    rows = read_path(log, ReadOptions()).accepted(skip_invalid=False)["train"]
    return [(row.text, [made._asdict() for made in row.calls]) for row in rows]


def with_results(message, content="done"):
    return [message, *({"role": "tool", "tool_call_id": made.id, "content": content} for made in message.tool_calls)]


@pytest.mark.parametrize("stream", [False, True])
def test_a_row_has_its_answer_time_tools_and_sampling(in_front, large, stream):
    server = in_front(None)
    large.answer = lambda request: "Ha ha, très drôle." if request.text == UNKNOWN else [GYM, TIMER]
    server.ask(KNOWN, stream=stream, metadata={"now": "2026-03-09T09:00Z", "timezone": "Europe/Berlin"})
    server.ask(UNKNOWN, stream=stream)
    first, second = server.rows()
    assert (first["now"], first["timezone"], first["tools"]) == ("2026-03-09T10:00:00+01:00", "Europe/Berlin", TOOLS)
    assert datetime.fromisoformat(second["now"]).tzinfo and second["messages"][-1]["content"] == "Ha ha, très drôle."
    assert first["sampling"] | {"draw": 0} == {"kind": "passed_on", "audit": 1, "draw": 0}
    assert learned(server.log) == [(KNOWN, [GYM, TIMER]), (UNKNOWN, [])]
    assert len(read_path(server.log, ReadOptions()).tools) == len(TOOLS)


@pytest.mark.parametrize("stream", [False, True])
def test_each_turn_is_learned_once_and_never_from_the_small_model(in_front, large, stream):
    server = in_front()
    chat = [KNOWN, *with_results(server.ask(KNOWN)[1])]
    chat.append(server.ask(*chat)[1])
    large.answer = lambda request: [TIMER]
    chat.append("boil an egg")
    chat += with_results(server.ask(*chat, stream=stream)[1], "Error: too short")
    large.answer = lambda request: [call("start_timer", minutes=5)]
    chat += with_results(server.ask(*chat, stream=stream)[1])
    large.answer = lambda request: "Done."
    chat += [server.ask(*chat, stream=stream)[1], UNKNOWN]
    server.ask(*chat, stream=stream)

    # A client may give the small model's calls other ids, and their results then go to the large one.
    renamed = server.ask("pool lights off")[1]
    renamed.tool_calls[0].id = "1"
    assert server.ask("pool lights off", *with_results(renamed))[0] == "large"
    assert len(server.rows()) == 5
    assert learned(server.log) == [("boil an egg", [call("start_timer", minutes=5)]), (UNKNOWN, [])]


def test_what_would_teach_the_wrong_thing_is_not_logged(in_front, large):
    server = in_front(None)
    server.ask(KNOWN, tools=openai.omit)
    server.ask(KNOWN, tool_choice="none")
    timer = {"type": "function", "function": {"name": "start_timer"}}
    server.ask(KNOWN, tool_choice=timer)
    server.ask(KNOWN, tool_choice={"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [timer]}})
    server.ask(KNOWN, response_format={"type": "json_object"})
    large.answer = lambda request: completion("I will", "length")
    server.ask(KNOWN)
    server.ask(KNOWN, stream=True)
    assert not server.rows()


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_is_whole_in_any_providers_words(in_front, large, stream):
    server = in_front(None)
    endings = [("Ha.", "eos"), ("Ha.", "STOP"), ([GYM], "function_call"), ("Ha.", "tool_calls"), ([GYM], "abort")]
    for answer, ending in endings:
        whole = completion(answer, ending)
        large.answer = lambda request, whole=whole: whole
        server.ask(ending, stream=stream)
    large.answer = lambda request: streamed(events(completion("It never says why it ends."))[:-2])
    server.ask("unended", stream=True)
    assert [row["messages"][0]["content"] for row in server.rows()] == ["eos", "STOP", "function_call"]


def test_the_large_models_slips_and_a_cut_line_need_no_flag(in_front, large, cli):
    server = in_front(None)
    answers = [[GYM], '{"a": 1}', [{"name": "set_lights", "arguments": '{"room": '}], [lights("attic", True)], [TIMER]]
    for number, answer in enumerate(answers):
        large.answer = lambda request, answer=answer: answer
        server.ask(f"request {number} für")
        if number == 0:
            row = server.log.read_bytes()
            server.log.write_bytes(row[:5] + b"\n" + row + row[:200])  # as kills leave it
    assert [text for text, _ in learned(server.log)] == [f"request {number} für" for number in (0, 3, 4)]
    status, output, _ = cli("inspect", server.log)
    assert status == 0 and "records of the server that cannot be used: 4" in output
    rows = read_path(server.log, ReadOptions()).utterances
    assert "'attic'" in output and len(fitting_rows(rows, read_tools(TOOLS), skip_invalid=False)) == 2
    server.log.write_text(server.log.read_text().replace('": ', '":'))  # as `jq -c` writes it
    assert len(learned(server.log)) == 3


def test_audits_follow_the_draw_and_compare_the_answers(in_front, large):
    server = in_front(audit=0.5, seed=1)
    large.answer = lambda request: [GYM]
    texts = [KNOWN, "pool lights off", UNKNOWN] * 8
    passed_on = [text for text in texts if server.ask(text, stream=text == KNOWN)[0] == "large"]
    draws = {"audited": [], "passed_on": []}
    for text, row in zip(passed_on, server.rows(), strict=True):
        assert row["sampling"]["audit"] == 0.5 and (row["sampling"]["kind"] == "passed_on") == (text == UNKNOWN)
        draws[row["sampling"]["kind"]].append(row["sampling"]["draw"])
    assert 0 < len(draws["audited"]) < 16 and len(draws["passed_on"]) == 8
    assert max(draws["audited"]) < 0.5 < max(draws["passed_on"]) and min(draws["passed_on"]) < 0.5
    assert 0 < server.metrics()["hf_slu_audit_agreement"] == passed_on.count(KNOWN) / len(draws["audited"]) < 1
    assert in_front(audit=1).ask(KNOWN)[0] == "large"


@pytest.fixture
def saved_tools(tools_tagger, monkeypatch):
    """Those of the tiny model's config, by name, for a test to change before it starts a server."""
    config = tools_tagger.backend.config
    monkeypatch.setattr(config, "tools", deepcopy(config.tools))
    return {tool["name"]: tool for tool in config.tools}


def test_an_audit_takes_calls_that_mean_the_same_for_equal(in_front, large, saved_tools):
    saved_tools["set_lights"]["parameters"]["properties"]["level"] = {"type": "integer", "default": 100}
    server = in_front(audit=1)
    same = [{"level": 100}, {"level": None}, {"room": ["gym"]}]
    for changes in (*same, {"level": 50}):
        large.answer = lambda request, changes=changes: [call("set_lights", **GYM["arguments"] | changes)]
        server.ask(KNOWN)
    assert server.metrics()["hf_slu_audit_agreement"] == 3 / 4


def test_a_row_has_the_clock_of_the_speakers_that_the_model_knows(in_front, saved_tools):
    saved_tools["start_timer"]["learned"]["minutes"]["zones"] = ["Asia/Kathmandu"]
    server = in_front()
    server.ask(UNKNOWN)
    server.ask(UNKNOWN, metadata={"timezone": "Asia/Tokyo"})
    assert [row["now"][-6:] for row in server.rows()] == ["+05:45", "+09:00"]


@pytest.mark.parametrize("content", ['[{"name": "a"}]', '{\n "tools": []\n}\n', '\n{"text": "hi"}\n', "text,calls\n"])
def test_a_file_that_is_no_log_is_left_as_it_is(tmp_path, content):
    path = tmp_path / "mine.jsonl"
    path.write_text(content)
    mode = path.stat().st_mode
    with pytest.raises(ValueError, match="is not a log"):
        AnswerLog(path)
    assert (path.read_text(), path.stat().st_mode) == (content, mode)


@pytest.mark.parametrize(
    "content", ["\n", "{", '{"logg\n{"logged_by": "hf-slu"}\n', '\ufeff{"logged_by":"hf-slu"}\r\n']
)
def test_a_log_that_was_cut_or_saved_again_is_added_to(tmp_path, content):
    path = tmp_path / "log.jsonl"
    path.write_bytes(content.encode())
    AnswerLog(path).add({"number": 1})
    assert json.loads(path.read_bytes().splitlines()[-1])["number"] == 1


def test_a_log_is_its_owners_alone_and_several_writers_keep_their_rows_whole(tmp_path):
    path = tmp_path / "log.jsonl"
    path.touch()
    path.chmod(0o644)

    def write(letter):
        log = AnswerLog(path)
        for _ in range(50):
            log.add({"text": letter * 50_000})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "abcd"))
    texts = [json.loads(line)["text"] for line in path.read_text().splitlines() if line]
    assert sorted(texts) == sorted(letter * 50_000 for letter in "abcd" * 50)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_log_may_be_moved_and_one_that_fails_costs_no_answer(in_front):
    server = in_front(None)
    server.log.unlink()
    server.ask(UNKNOWN)
    assert len(server.rows()) == 1 and stat.S_IMODE(server.log.stat().st_mode) == 0o600
    server.log.unlink()
    server.log.mkdir()
    assert server.ask(UNKNOWN)[0] == "large" and server.metrics()["hf_slu_log_rows_total lost"] == 1


def test_an_export_passes_on_and_logs_with_no_model(serving, exported, large, tmp_path):
    flags = "--fallback_url", large.url, "--log", tmp_path / "log.jsonl", "--timezone", "Asia/Tokyo"
    with serving(*flags, cwd=exported("tools"), PYTHONPATH="", HF_SLU_LLM_KEY=" their-key\n") as server:
        chat = {"messages": [{"role": "user", "content": KNOWN}], "tools": TOOLS}
        assert server.call("/v1/chat/completions", chat)[0] == server.call("/version")[0] == 200
    assert large.requests[0].headers["Authorization"] == "Bearer their-key"
    assert json.loads((tmp_path / "log.jsonl").read_text())["now"].endswith("+09:00")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Name a model"),
        ("tools --log log.jsonl", "needs --fallback_url"),
        ("tools --audit 0", "needs --fallback_url"),
        ("tools --fallback_url URL --audit 5", "from 0 to 1"),
        ("tools --fallback_url URL --when_unsure answer", "Drop --when_unsure"),
        ("tools --fallback_url URL --log log.jsonl", "Without --audit"),
        ("lstm-crf --fallback_url URL", "without tools, so --fallback_url"),
        ("--fallback_url URL --threshold 0", "--threshold does not apply"),
        ("--fallback_url URL --audit 0.5", "--audit does not apply"),
        ("--fallback_url URL --fallback_timeout 0", "above 0"),
        ("--fallback_url URL --log .", "Cannot write the log"),
        ("--fallback_url 127.0.0.1:8000", "with http:// or https://"),
        ("--fallback_url http://me:hidden@127.0.0.1/v1", "Put the key in HF_SLU_LLM_KEY"),
    ],
)
def test_flags_that_cannot_be_honoured_say_so(flags, message, cli, exported, large, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    names = {"tools": exported("tools"), "lstm-crf": exported("lstm-crf"), "URL": large.url}
    status, _, error = cli("serve", *(names.get(word, word) for word in flags.split()), "--port", "70000")
    assert status == 2 and message in error and "hidden" not in error
