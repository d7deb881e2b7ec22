"""The examples of `docs/architecture.md` work as the page says."""

import json
import re

import pytest
from tiny import ROOT, python

import hf_slu
from hf_slu.assistant.data.formats import table

MODEL, FORMAT = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "architecture.md").read_text(), re.DOTALL)
WITH_A_FOURTH_MODEL = """
import json
from cnn_crf import CnnCrfForTokenClassification
from transformers import pipeline
from hf_slu.cli.main import main
from hf_slu.core.models.registry import register_model

register_model(CnnCrfForTokenClassification)
assert main("train --model_type cnn-crf --num_filters 24 --num_train_epochs 2 --output_dir cnn".split()) == 0
assert main("export cnn --output_dir export".split()) == 2
nlu = pipeline("slot-filling", model="cnn")
print(json.dumps([nlu.model.convolution.out_channels, nlu("flights from boston to denver")["tags"]]))
"""


def test_a_fourth_model_is_trained_saved_and_opened(tmp_path):
    (tmp_path / "cnn_crf.py").write_text(MODEL)
    num_filters, tags = json.loads(python("-c", WITH_A_FOURTH_MODEL, cwd=tmp_path).splitlines()[-1])
    assert num_filters == 24
    assert [tag[0] for tag in tags] == ["O", "O", "B", "O", "B"]


def test_a_new_format_is_read_and_its_errors_name_the_line(tmp_path, monkeypatch):
    module = {}
    exec(FORMAT, module)
    monkeypatch.setattr(table, "FORMATS", {"arrows": table.Format(module["is_arrows"], module["read_arrows"])})
    monkeypatch.setattr("hf_slu.assistant.data.folders.FORMATS", table.FORMATS)
    path = tmp_path / "bot.arrows"
    path.write_text("greet => hello there\n\nleave => bye\n")
    rows = hf_slu.load_corpus(path)["train"]
    assert (rows[0]["tokens"], len(rows)) == (["hello", "there"], 2)

    path.write_text("greet => hello there\nbye\n")
    with pytest.raises(ValueError, match=r"bot\.arrows:2: expected `intent => text`"):
        hf_slu.load_corpus(path)
