import json

import pytest
from data.bot_files import alexa, dumped, phrase, write

from hf_slu.training.flag_groups import DataSettings
from hf_slu.training.splits import divided, read_splits


@pytest.mark.parametrize(("own", "given", "used"), [("pt-br", None, "pt-BR"), ("de", "fr", "fr"), ("??", None, None)])
def test_a_files_language_becomes_the_models(own, given, used, tmp_path):
    files = {"agent.json": dumped({"language": own}), "intents/a.json": dumped({"userSays": [phrase("oi")]})}
    data = DataSettings(train_file=str(write(tmp_path, files)), language=given)
    read_splits(data)
    assert data.language == used


def test_a_template_counts_once_and_trains_with_many_values(cli, tmp_path):
    samples = [f"take {word} {{count}} {{bike}}" for word in "abcdefghijklmnopqrst"]
    bikes = [f"model {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    path = write(tmp_path, {"a.json": alexa(samples, {"count": "AMAZON.NUMBER", "bike": "B"}, {"B": bikes})})
    found = json.loads(cli("inspect", path, "--json")[1])
    assert (found["utterances"], found["templates"], found["schema"]["count"]["type"]) == (20, 20, "number")

    data = DataSettings(train_file=str(path), validation_fraction=0.5)
    corpus, again = (divided(read_splits(data)[0], data, 0) for _ in range(2))
    assert corpus == again and len(corpus["train"]) > 70
    assert len({(one.line, one.tokens[1]) for one in corpus["train"]}) == 10
    assert {one.line for one in corpus["train"]}.isdisjoint(one.line for one in corpus["validation"])
    slots = {slot[:2] for one in corpus["train"] for slot in one.slot_texts()}
    assert {text for text, label in slots if label == "bike"} == set(bikes)
    assert {("twelve", "count"), ("16", "count")} <= slots
