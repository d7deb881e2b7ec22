import hashlib
import shutil
import zipfile

import pytest
from datasets import ClassLabel
from tiny import SHARED, needs_shared

from hf_slu import load_corpus
from hf_slu.core.data.corpora.addresses import ORIGINS

SEQ = {
    f"{split}/{name}": content
    for split in ("train", "dev", "test")
    for name, content in {"seq.in": b"to oslo\n", "seq.out": f"O B-{split}\n".encode(), "label": b"a#b\n"}.items()
}


def write(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def test_a_builder_reads_a_folder_or_zip_and_never_a_stale_cache(tmp_path):
    folder = write(SEQ, tmp_path / "data" / "atis")
    corpus = load_corpus("atis", folder)
    assert corpus["validation"].to_list() == [
        {"text": "to oslo", "tokens": ["to", "oslo"], "tags": [0, 1], "intent": "a#b"}
    ]
    assert corpus["train"].features["tags"].feature == ClassLabel(names=["O", "B-dev", "B-test", "B-train"])
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path / "data")
    assert load_corpus("atis", archive)["test"].to_list() == corpus["test"].to_list()
    (folder / "train/seq.in").write_text("to lima\n")
    assert load_corpus("atis", folder)["train"][0]["text"] == "to lima"
    (folder / "dev/label").unlink()
    with pytest.raises(FileNotFoundError, match="no dev/label"):
        load_corpus("atis", folder)


def test_a_download_is_checked_and_a_failed_one_says_what_to_do(hub, monkeypatch):
    mirror = f"{hub.url}/files/snips"
    with pytest.raises(ConnectionError, match=rf"Fetch train/seq\.in, .* from {mirror}/ .* --data_dir"):
        load_corpus("snips", mirror=mirror)
    hub.files.update({f"snips/{name}": content for name, content in SEQ.items()})
    with pytest.raises(ValueError, match="fails its checksum"):
        load_corpus("snips", mirror=mirror)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in SEQ.items()}
    monkeypatch.setitem(ORIGINS, "snips", ORIGINS["snips"]._replace(files=checksums))
    assert load_corpus("snips", mirror=mirror).num_rows == {"train": 1, "validation": 1, "test": 1}


def test_semtag_is_split_by_document_number_and_silver_leaves_out_gold_texts(hub, tmp_path):
    documents = {
        "gold/p00_d0710.a.g": "PER\tTom",
        "gold/p00_d0711.a.g": "GPE\tSan Remo",
        "gold/p00_d0712.a.g": "NIL\t\u00ad",
    }
    documents |= {"silver/p01_d0010.a.s": "CON\tTom", "silver/p01_d0020.a.s": "CON\tdog"}
    with zipfile.ZipFile(tmp_path / "sem.zip", "w") as archive:
        for name, content in documents.items():
            archive.writestr(f"sem-0.1.0/data/{name}", content + "\n")
    hub.files["pmb/sem-0.1.0.zip"] = (tmp_path / "sem.zip").read_bytes()
    shutil.unpack_archive(tmp_path / "sem.zip", tmp_path / "unpacked")
    for name, word in (("semtag", "\u00ad"), ("semtag-silver", "dog")):
        for place in (
            {"data_dir": tmp_path / "sem.zip"},
            {"data_dir": tmp_path / "unpacked"},
            {"mirror": f"{hub.url}/files/pmb"},
        ):
            found = {split: list(part["tokens"]) for split, part in load_corpus(name, **place).items()}
            assert found == {"train": [[word]], "validation": [["San Remo"]], "test": [["Tom"]]}


def test_a_document_of_the_meaning_bank_is_one_utterance_and_a_short_row_is_named(tmp_path):
    def sentence(text, *rows):
        return f"# raw sent = {text}\n" + "".join(f"{word}\t_\t_\t{tag}\t_\t_\t_\n" for word, tag in rows) + "\n"

    layers = "\t".join(["# tok:gold"] * 7)
    document = f"# newdoc id = 1\n{layers}\n" + sentence("New York", ("New~York", "GPE")) + sentence("#", ("#", "NIL"))
    write({f"{split}.conll": document.encode() * 2 for split in ("train", "dev", "test")}, tmp_path)
    rows = load_corpus("pmb-en", tmp_path)["train"]
    assert (len(rows), rows[0]["text"], rows[0]["tokens"]) == (2, "New York #", ["New York", "#"])
    assert rows.features["tags"].feature.int2str(rows[0]["tags"]) == ["GPE", "NIL"]
    (tmp_path / "dev.conll").write_text(document + "word\tCON\n")
    with pytest.raises(ValueError, match=r"dev\.conll:9: expected 7 columns; got 2"):
        load_corpus("pmb-en", tmp_path)


def test_the_demo_corpus_is_seeded_and_its_test_split_has_new_words():
    corpus = load_corpus("demo")
    assert corpus["train"].to_dict() == load_corpus("demo")["train"].to_dict()
    train, test = ({word for words in corpus[split]["tokens"] for word in words} for split in ("train", "test"))
    assert {"Zürich", "tickets"} <= test - train and len(set(corpus["train"]["intent"])) == 5


def test_an_unknown_name_lists_the_corpora():
    with pytest.raises(FileNotFoundError, match="atis, snips"):
        load_corpus("attis")


@needs_shared
@pytest.mark.parametrize(
    ("name", "place", "sizes"),
    [
        ("atis", "atis", [4478, 500, 893]),
        ("snips", "snips", [13084, 700, 700]),
        ("semtag", "sem-0.1.0.zip", [4366, 514, 558]),
        ("pmb-en", "pmb-4.0.0", [7668, 1169, 1048]),
    ],
)
def test_the_public_corpora_have_their_published_sizes(name, place, sizes):
    assert list(load_corpus(name, SHARED / "data" / place).num_rows.values()) == sizes
