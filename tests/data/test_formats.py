import csv
import json

import pytest
from data.corpus_files import EXPECTED, FILES, VARIANTS
from datasets import Dataset, DatasetDict
from tiny import SHARED, needs_shared

from hf_slu import load_corpus


def rows(dataset):
    names = dataset.features["tags"].feature.names
    return [(one["tokens"], [names[tag] for tag in one["tags"]], one.get("intent")) for one in dataset]


@pytest.fixture
def read(tmp_path):
    def run(content, name="data.txt", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return rows(load_corpus(tmp_path / name, **options)["train"])

    return run


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_utterances_however_it_was_saved(read, name):
    for variant, change in VARIANTS.items():
        assert read(change(FILES[name]), name) == EXPECTED, variant
    assert read(FILES[name], "no-suffix") == EXPECTED


@pytest.mark.parametrize("name", ["ids.csv", "first-ids.csv", "utterances.csv"])
def test_what_spreadsheets_do_changes_nothing(read, name):
    header, body = FILES[name].split("\n", 1)
    quoted = "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in FILES[name].splitlines())
    for changed in (
        FILES[name].replace(",", ";"),
        f"{header.upper()}\n{body}",
        f"Travel data, v2\n\n{FILES[name]}",
        FILES[name].replace("\n", "\n,,\n"),
        quoted,
        quoted.replace(",", "\t"),
    ):
        assert read(changed, name) == EXPECTED


def test_folders_hold_splits_and_several_files(tmp_path):
    for split in ("train", "dev"):
        (tmp_path / "seq" / split).mkdir(parents=True)
        for name, column in (("seq.in", 0), ("seq.out", 1)):
            (tmp_path / "seq" / split / name).write_text("".join("  ".join(one[column]) + " \n" for one in EXPECTED))
        (tmp_path / "seq" / split / "label").write_text("no\nalarm")
    assert {split: rows(part) for split, part in load_corpus(tmp_path / "seq").items()} == {
        "train": EXPECTED,
        "validation": EXPECTED,
    }
    (tmp_path / "seq" / "dev" / "label").write_text("no\n")
    with pytest.raises(ValueError, match=r"seq\.in has 2, seq\.out has 2, label has 1"):
        load_corpus(tmp_path / "seq")

    (tmp_path / "bot").mkdir()
    for name, content in {
        "a.yml": FILES["nlu.yml"],
        "test_drive.yml": FILES["nlu.yml"],
        "stories.yml": "stories: []",
    }.items():
        (tmp_path / "bot" / name).write_text(content)
    assert rows(load_corpus(tmp_path / "bot")["train"]) == EXPECTED * 2


def test_a_corpus_survives_parquet_and_save_to_disk(tmp_path):
    corpus = load_corpus("demo")
    corpus.save_to_disk(tmp_path / "saved")
    corpus["test"].to_parquet(tmp_path / "part.parquet")
    assert DatasetDict.load_from_disk(tmp_path / "saved")["test"].features == corpus["test"].features
    assert {split: part.to_dict() for split, part in load_corpus(tmp_path / "saved").items()} == {
        split: part.to_dict() for split, part in corpus.items()
    }
    assert rows(load_corpus(tmp_path / "part.parquet")["train"]) == rows(corpus["test"])


def test_a_hub_dataset_is_read_by_its_named_columns(hub, tmp_path):
    Dataset.from_list([dict(zip(("w", "y", "goal"), one, strict=True)) for one in EXPECTED]).to_parquet(
        tmp_path / "x.parquet"
    )
    hub.repos["owner/travel"] = {"train.parquet": (tmp_path / "x.parquet").read_bytes()}
    assert (
        rows(load_corpus("owner/travel", tokens_column="w", tags_column="y", intent_column="goal")["train"]) == EXPECTED
    )


def test_massive_partitions_are_splits(tmp_path):
    (tmp_path / "m.jsonl").write_text(
        "".join(
            json.dumps({"partition": part, "annot_utt": "at [time : six am]"}) + "\n"
            for part in ("test", "train", "dev", "train")
        )
    )
    assert load_corpus(tmp_path / "m.jsonl").num_rows == {"train": 2, "validation": 1, "test": 1}


@pytest.mark.parametrize("tags", ["B-a I-a B-a O B-b", "I-a I-a B-a O I-b", "B-a E-a S-a O S-b", "B-a L-a U-a O U-b"])
def test_every_span_scheme_gives_the_same_spans(read, tags):
    assert read("".join(f"w {tag}\n" for tag in tags.split()))[0][1] == ["B-a", "I-a", "B-a", "O", "B-b"]


@pytest.mark.parametrize(
    ("content", "tokens", "tags"),
    [
        ("# sent_id = 4\ngate\tO\n#12\tB-gate\n#\tO\n", ["gate", "#12", "#"], ["O", "B-gate", "O"]),
        ("# a remark\n# O\n12 B-gate\n", ["#", "12"], ["O", "B-gate"]),
        ("a O\n\u00a0 O\nb B-x\n", ["a", "\u00a0", "b"], ["O", "O", "B-x"]),
        ('"\tO\nnew york\tB-x\n"\tO\n', ['"', "new york", '"'], ["O", "B-x", "O"]),
        ('word,tag\nnull,O\nNA,B-x\n",",O\n007,O\n', ["null", "NA", ",", "007"], ["O", "B-x", "O", "O"]),
        ("PST\twas\nIST\tbig\nNIL\t.\n", ["was", "big", "."], ["PST", "IST", "NIL"]),
        ("tokens,tags\n['to' 'Oslo'],['O' 'B-x']\n", ["to", "Oslo"], ["O", "B-x"]),
        ('text,tags\nto Oslo,"O,B-x"\n', ["to", "Oslo"], ["O", "B-x"]),
        ("1-2\tdon't\tO\n1\tdo\tO\n2\tn't\tB-x\n", ["do", "n't"], ["O", "B-x"]),
        (
            '{"text": "😀 Oslo", "mine": [{"start": 3, "end": 7, "text": "Oslo", "labels": ["x"]}]}',
            ["😀", "Oslo"],
            ["O", "B-x"],
        ),
        ("at:O 7:30:B-time <=> <NULL>\n", ["at", "7:30"], ["O", "B-time"]),
    ],
)
def test_awkward_words_stay_words(read, content, tokens, tags):
    assert read(content) == [(tokens, tags, None)]


@pytest.mark.parametrize(
    ("example", "tokens", "tags"),
    [
        ("wake me at[7am](time)", "wake me at 7am", "O O O B-time"),
        ("go to [St. Ives](city).", "go to St . Ives .", "O O B-city I-city I-city O"),
        ('[Oslo]{"entity": "city", "role": "to"} [sic]', "Oslo [ sic ]", "B-city.to O O O"),
        ("去[北京](city)吧", "去 北 京 吧", "O B-city I-city O"),
    ],
)
def test_rasa_spans_are_kept_exactly(read, example, tokens, tags):
    assert read(f"nlu:\n- intent: 007\n  examples: |\n    - {example}\n") == [(tokens.split(), tags.split(), "007")]


GOOD = '{"text": "a b", "label": [[0, 1, "x"]]}\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD + '{"text": "a b", "label": [[0, 3, "x"], [2, 3, "y"]]}\n', ":2: the spans .* overlap"),
        (GOOD + '{"text": "a b", "label": [[2, 9, "x"]]}\n', ":2: the span 2-9"),
        (GOOD + '{"tokens": ["a", "b"], "tags": ["O"]}\n', ":2: 2 words but 1 tags"),
        ("text,tags\na b,B-x O\nc d,\n", ":3: 2 words but 0 tags"),
        (GOOD + '{"text": "a\n', ":2: not valid JSON"),
        (f'[\n{GOOD},\n\n{{"text": "{{", "label": [[0, 5, "x"]]}}]', ":5: the span 0-5"),
        ("a B-x\nb O\n\nto O\nnew york B-x\n", ":5: expected 2 columns"),
        ("a\tB-x\nb\tO\n\nto\tO\nc\tB_x\n", ":4: the tag 'B_x'"),
        ("nlu:\n- intent: a\n  examples: |\n    - [a](x) b\n    - [a](x\n", ":5: an annotation is unclosed"),
        ("text,intent\n[a](x) b,i\nhi, there,i\n", ":3: 3 cells under 2 columns"),
    ],
)
def test_a_bad_utterance_is_refused_with_its_line_or_skipped_and_counted(read, caplog, content, message):
    with pytest.raises(ValueError, match=rf"data\.txt{message}"):
        read(content)
    assert [one[:2] for one in read(content, skip_invalid=True)] == [(["a", "b"], ["B-x", "O"])]
    assert "Skipped 1 utterance" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("caf\xe9 O\n".encode("latin-1"), r"data\.txt:1: not valid utf-8.*--encoding"),
        ("flight,fly to oslo\ngreet,hi\n", "sentences under no known header"),
        ("Oslo B-x O\nBergen B-x B-y\n", "columns 2 and 3 each hold span tags"),
        ("tokens,tags\n['to' 'Oslo'],[0 1]\n", "tags are numbers"),
        ("", "holds no utterances"),
        ("the\tDT\tdet\ndog\tNN\tsubj\n", "--tags_column"),
        ("[" * 100_000, "nested"),
        ("nlu: " + "[" * 100_000, "nesting"),
        ("nlu: " + "[" * 60 + "]" * 60, "nesting passes 50 levels"),
        ("nlu:\n- &a0 x\n" + "".join(f"- &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)), "aliases expand"),
        ("nlu: &a [*a]", "aliases expand"),
        ("nlu:\n- intent: [\n", r"data\.txt:3: not valid YAML"),
    ],
    ids=range(12),
)
def test_a_bad_file_gets_one_clear_message(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_flags_settle_columns_format_and_encoding(read):
    assert read("the\tDT\tdet\n", tokens_column="1", tags_column="2") == [(["the"], ["DT"], None)]
    assert read("caf\xe9 B-x\n".encode("utf-16"), encoding="utf-16", format="conll") == [(["caf\xe9"], ["B-x"], None)]


def test_a_label_that_is_no_span_tag_is_the_intent(read):
    assert read("text,label\nfly home,book flight\n") == [(["fly", "home"], ["O", "O"], "book flight")]
    assert read('{"text": "fly home", "label": ["fly", "go"]}')[0][2] == "fly#go"
    assert read("flight,fly to oslo\n", text_column="2", intent_column="1")[0][2] == "flight"


def test_unused_parts_are_named_once(read, caplog):
    read(FILES["nlu.yml"] + "  metadata: x\n- intent: b\n  metadata: y\n  examples: |\n    - hi\nstories: []\n")
    assert [caplog.text.count(part) for part in ("the key 'metadata'", "the section 'stories'")] == [1, 1]


@pytest.mark.parametrize("example", ["to [Bern] (city)", "to (Bern)[city]"])
def test_a_mistyped_annotation_is_kept_as_text_and_named(example, read, caplog):
    words, tags, _ = read(f"nlu:\n- intent: go\n  examples: |\n    - hello\n    - {example}\n")[1]
    assert "".join(words) == example.replace(" ", "") and set(tags) == {"O"}
    assert "brackets on line 5" in caplog.text


def test_an_edited_file_is_read_again(read):
    assert read("a B-x\n") != read("a B-y\n")


@needs_shared
def test_real_files_have_their_known_counts(cli):
    with (SHARED / "formats" / "expected.tsv").open() as file:
        for expected in csv.DictReader(file, delimiter="\t"):
            found = json.loads(cli("inspect", SHARED / "formats" / expected["file"], "--json")[1])
            assert [found[name] for name in ("utterances", "slots", "intents", "problems")] == [
                *(int(expected[name]) for name in ("utterances", "slots", "intents")),
                [],
            ]
