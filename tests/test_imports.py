"""What is loaded when. Each check needs a process of its own."""

import pytest
from tiny import ROOT, python, write_jsonl

REGISTERED = """
from transformers import AutoConfig
from transformers.pipelines import get_supported_tasks
assert "slot-filling" in get_supported_tasks() and AutoConfig.for_model("lstm-crf").hidden_size
"""


def test_tagging_code_and_the_file_commands_need_neither_torch_nor_transformers(tmp_path):
    data = write_jsonl(tmp_path / "a.jsonl", [{"text": "to Oslo", "label": [[3, 7, "city"]]}])
    example = ROOT / "docs" / "example" / "calls"
    with_tools = ["inspect", str(example / "train.jsonl"), "--tools", str(example / "tools.json")]
    program = (
        "import importlib.util, sys, hf_slu\n"
        "assert 'numpy' not in sys.modules and importlib.util.find_spec('transformers')\n"
        "import hf_slu.core.tagging.tagger; from hf_slu.cli.main import main; hf_slu.load\n"
        f"assert main(['inspect', {data!r}]) == main(['convert', {data!r}, '--to', 'conll']) == 0\n"
        f"assert main({with_tools!r}) == 0\n"
        "print({'torch', 'transformers', 'datasets'} & set(sys.modules) or 'light')"
    )
    assert python("-c", program).endswith("light\n")


@pytest.mark.parametrize("imports", ["transformers, hf_slu", "hf_slu.core.tokenization"])
def test_the_models_are_registered_in_any_order_of_imports(imports):
    # test_contract.py has the usual order, with hf_slu first.
    assert python("-c", f"import {imports}\n{REGISTERED}\nprint('registered')") == "registered\n"
