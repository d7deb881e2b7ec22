"""What a release shows its users: public names, flags, and the answers of the three models of `format_1.json`.

Run as a script with a release's package on the path, it prints that release's record for `released/`.
"""

import argparse
import inspect
import json
import math
import tempfile
import zlib
from importlib import import_module
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import TrainingArguments, pipeline

import hf_slu
from hf_slu.cli.flags import Parser
from hf_slu.cli.main import COMMANDS

FORMAT_1 = json.loads((Path(__file__).parent / "modeling" / "format_1.json").read_text(encoding="utf-8"))
TEXTS = ["Fly to St. Louis, in Zürich", "", "?", "weather in oslo: 09-17, 5kg o'clock 今天", "to oslo " * 30]
CALLS = [
    {"inputs": TEXTS},
    {"inputs": TEXTS[0], "n_best": 3, "num_beams": 2},
    {"inputs": TEXTS[:4], "intent": "weather"},
    {"inputs": TEXTS[:4], "match_intent": True, "slot_labels": ["to"], "batch_size": 2},
    {"inputs": ["to", "San Remo", "", "?"], "is_split_into_words": True},
    {"inputs": TEXTS[:3], "task": "semantic-tagging"},
]


def write_model(description, folder):
    """Each float tensor is a wave fixed by its name; the others are listed in full."""
    for name, content in description["files"].items():
        (folder / name).write_text(json.dumps(content))
    tensors = {name: torch.tensor(values) for name, values in description["tensors"].items()}
    for name, shape in description["shapes"].items():
        wave = [math.sin(zlib.crc32(name.encode()) % 97 + 1.7 * place * place) for place in range(math.prod(shape))]
        tensors[name] = torch.tensor(wave).view(shape)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def answers(kind, folder):
    write_model(FORMAT_1[kind], folder)
    return [
        pipeline(call.get("task", "slot-filling"), model=str(folder), device="cpu")(
            **{name: value for name, value in call.items() if name != "task"}
        )
        for call in CALLS
    ]


def signatures():
    """The parameters of each public function, and of each public class and the public methods that we define."""
    found = {}
    for name in hf_slu.__all__:
        thing = getattr(hf_slu, name)
        ours = [base for base in getattr(thing, "__mro__", ()) if base.__module__.startswith("hf_slu")]
        if fields := [field for base in ours if "__dataclass_fields__" in vars(base) for field in _annotated(base)]:
            defaults = {field: vars(thing).get(field, getattr(thing, field, None)) for field in sorted(fields)}
            found[name] = [[field, "KEYWORD_ONLY", _shown(default)] for field, default in defaults.items()]
        else:
            found[name] = _parameters(thing)
        for member in sorted({member for base in ours for member in vars(base) if member[0] != "_"}):
            if callable(getattr(thing, member)) and not inspect.isclass(getattr(thing, member)):
                found[f"{name}.{member}"] = _parameters(getattr(thing, member))
    return found


def flags():
    """For each command, what each flag takes. Those of `TrainingArguments` are the library's own to keep."""
    found = {}
    for name in COMMANDS:
        parser = Parser()
        import_module(f"hf_slu.cli.{name}").add_flags(parser)
        found[name] = {
            flag: [str(action.nargs), [str(choice) for choice in action.choices or ()]]
            for action in parser._actions
            for flag in action.option_strings or [action.dest]
            if not isinstance(action, argparse._HelpAction)
            and not (name == "train" and action.dest in TrainingArguments.__dataclass_fields__)
        }
    return found


def _annotated(cls):
    return [name for name in vars(cls).get("__annotations__", ()) if name[0] != "_"]


def _parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [
        [one.name, one.kind.name, "required" if one.default is one.empty else _shown(one.default)] for one in parameters
    ]


def _shown(default):
    return repr(default) if isinstance(default, bool | int | float | str | None) else "optional"


def _lines(section):
    return ",\n".join(f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in section.items())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = {kind: answers(kind, Path(scratch)) for kind in FORMAT_1}
    results = json.loads(json.dumps(results), parse_float=lambda number: round(float(number), 5))
    sections = {"signatures": signatures(), "flags": flags(), "answers": results}
    print("{" + ",\n".join(f'"{name}": {{\n{_lines(section)}\n}}' for name, section in sections.items()) + "}")
