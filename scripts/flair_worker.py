"""Flair's half of benchmark_taggers.py. It runs in an environment of its own, and prints one JSON object."""

from support import timing  # isort: skip

import json
import logging
import sys
import time
from pathlib import Path

from flair.data import Corpus, Dictionary, Sentence
from flair.embeddings import CharacterEmbeddings, OneHotEmbeddings, StackedEmbeddings
from flair.models import SequenceTagger
from flair.trainers import ModelTrainer
from torch.optim import Adam


def labelled(words: list[str], spans: list[tuple[int, int, str]]) -> Sentence:
    sentence = Sentence(words)
    for start, end, label in spans:
        sentence[start:end].add_label("slot", label)
    return sentence


def main(folder: Path) -> None:
    logging.getLogger("flair").setLevel(logging.ERROR)
    job = json.loads((folder / "job.json").read_text())
    corpus = Corpus([labelled(*one) for one in job["train"]], sample_missing_splits=False)
    words = OneHotEmbeddings.from_corpus(corpus, min_freq=1, embedding_length=job["embedding_size"])
    letters = Dictionary()  # or Flair would download one
    for letter in sorted({letter for tokens, _ in job["train"] for letter in "".join(tokens)}):
        letters.add_item(letter)
    characters = CharacterEmbeddings(letters, hidden_size_char=job["character_size"] // 2)
    labels = corpus.make_label_dictionary("slot")
    tagger = SequenceTagger(
        StackedEmbeddings([words, characters]),
        labels,
        "slot",
        hidden_size=job["hidden_size"],
        tag_format="BIO",
        reproject_embeddings=False,
    )
    start = time.perf_counter()
    ModelTrainer(tagger, corpus).train(
        folder / "flair",
        learning_rate=5e-3,
        mini_batch_size=32,
        max_epochs=1,
        optimizer=Adam,
        embeddings_storage_mode="none",
        save_final_model=False,
    )
    epoch = time.perf_counter() - start

    def tag(texts: list[str]) -> list[list[tuple[str, str, float]]]:
        sentences = [Sentence(text, use_tokenizer=False) for text in texts]
        tagger.predict(sentences, mini_batch_size=128)
        return [[(span.text, span.tag, span.score) for span in sentence.get_spans("slot")] for sentence in sentences]

    tagger.eval()
    texts = job["texts"]
    listed, alone = timing.seconds(lambda: tag(texts), lambda: [tag([text]) for text in texts[:100]], budget=3)
    print(json.dumps({"epoch": epoch, "rate": len(texts) / listed, "latency": alone / 100}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
