"""The bars of a run's long steps."""

import io
import re

import pytest

import hf_slu


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("stream", "disable_tqdm"), [(Terminal, False), (Terminal, True), (io.StringIO, False)])
def test_each_stage_has_a_bar_in_a_terminal_unless_bars_are_off(
    stream, disable_tqdm, tiny_flags, tmp_path, monkeypatch
):
    monkeypatch.setattr("hf_slu.core.text.progress._DELAY", 0)
    monkeypatch.setattr("sys.stderr", errors := stream())
    rows = [
        {"text": f"{area} lights on", "calls": [{"name": "lights", "arguments": {"area": area}}]}
        for area in ("gym", "pool")
    ]
    rows.append({"text": "open the door", "calls": [{"name": "door", "arguments": {}}]})
    flags = {**tiny_flags["distilbert"], "freeze_encoder": True, "intent_tuning_epochs": 1, "made_up_rows": 8}
    flags |= {"max_steps": 1, "swapped_words": 50, "disable_tqdm": disable_tqdm}
    hf_slu.train(dataset={"train": rows, "test": rows}, output_dir=tmp_path, **flags)

    stages = {"Finding", "Aligning", "Making", "Reading", "Tuning", "Encoding", "Fitting", "Tagging"}
    shown = set(re.findall(r"\r([A-Z]\w+)[\w' ]*: ", errors.getvalue())) & stages
    assert shown == (stages if stream is Terminal and not disable_tqdm else set())
