"""The bars of a run's long steps."""

import io
import re

import pytest
from tiny import travel_corpus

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


def test_the_message_of_a_run_that_is_stopped_starts_on_a_new_line(tiny_flags, tmp_path, monkeypatch):
    def press_control_c(*_, **__):
        raise KeyboardInterrupt("Stopped.")

    monkeypatch.setattr("sys.stderr", errors := Terminal())
    monkeypatch.setattr(hf_slu.SluTrainer, "training_step", press_control_c)
    flags = {**tiny_flags["lstm-crf"], "disable_tqdm": False}
    with pytest.raises(KeyboardInterrupt) as stop:  # noqa: F841, as it keeps the bar from being collected
        hf_slu.train(dataset=travel_corpus(), output_dir=tmp_path, **flags)
    assert re.search(r"\rTraining: [^\r]*\n$", errors.getvalue())
