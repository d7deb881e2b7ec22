"""The `datasets` builders of the public corpora."""

import hashlib
import re
from bisect import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import datasets

from hf_slu.assistant.data.files import Contents
from hf_slu.assistant.data.formats.columns import read_word_rows
from hf_slu.assistant.data.formats.lines import read_seq_files
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.source import InvalidUtteranceError, Source, SplitRow
from hf_slu.core.data.corpora.addresses import ORIGINS
from hf_slu.core.data.corpora.fetching import SEMTAG_DOCUMENT, Files, download_files, local_files
from hf_slu.core.data.utterance import SPLITS, Corpus, Utterance, columns_of, features_of

_SPLIT_FILE_NAMES = {"train": "train", "validation": "dev", "test": "test"}
_SEMTAG_SPLIT_BY_LAST_DIGIT = {"0": "test", "1": "validation"}  # the other digits are `train`


@dataclass
class CorpusConfig(datasets.BuilderConfig):
    """`data_dir` is a folder or a zip. Without it the files are downloaded, from `mirror` if that is set."""

    mirror: str | None = None

    def create_config_id(
        self, config_kwargs: Mapping[str, object], custom_features: datasets.Features | None = None
    ) -> str:
        """Local files are known by their content, so that an edit is never answered from the cache."""
        if not self.data_dir:
            return f"{self.name}-download"
        digest = hashlib.sha256()
        for name, content in local_files(self.name, Path(self.data_dir)).items():
            digest.update(f"{name}:{len(content)}:".encode() + content)
        return f"{self.name}-{digest.hexdigest()[:16]}"


def _configs(*names: str) -> list[CorpusConfig]:
    return [CorpusConfig(name=name, version=datasets.Version("1.0.0")) for name in names]


class _Builder(datasets.GeneratorBasedBuilder):
    """Fetches a corpus's files. A subclass names its corpora in `BUILDER_CONFIGS`, and reads their files in `_read`."""

    BUILDER_CONFIG_CLASS = CorpusConfig

    def _read(self, files: Files) -> Corpus:
        raise NotImplementedError

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(description=self.__doc__, homepage=ORIGINS[self.config.name].url)

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        if self.config.data_dir:
            files = local_files(self.config.name, Path(self.config.data_dir))
        else:
            files = download_files(self.config.name, self.config.mirror, dl_manager)
        corpus = self._read(files)
        self.info.features = features_of(corpus)  # the tags are known only now
        return [datasets.SplitGenerator(split, {"utterances": corpus[split]}) for split in SPLITS if split in corpus]

    def _generate_examples(self, utterances: list[Utterance]) -> Iterator[tuple[int, dict[str, object]]]:
        columns = columns_of(utterances, self.info.features)
        for index, cells in enumerate(zip(*columns.values(), strict=True)):
            yield index, dict(zip(columns, cells, strict=True))

    def _source(self, files: Files, name: str, options: ReadOptions | None = None) -> Source:
        path_in_messages = Path(self.config.data_dir or self.config.name, name)
        return Source(path_in_messages, options or ReadOptions(), files[name])


class SlotCorpus(_Builder):
    """ATIS (Hemphill et al. 1990) and SNIPS (Coucke et al. 2018), as split by Goo et al. 2018."""

    BUILDER_CONFIGS = _configs("atis", "snips")

    def _read(self, files: Files) -> Corpus:
        contents = Contents()
        for split, folder in _SPLIT_FILE_NAMES.items():
            words = self._source(files, f"{folder}/seq.in")
            tags = self._source(files, f"{folder}/seq.out")
            intents = self._source(files, f"{folder}/label")
            read_seq_files(words, tags, intents)
            contents.add(words, "seq", split)
        return contents.accepted(skip_invalid=False)


class MeaningBank(_Builder):
    """The gold sem-tags of the Parallel Meaning Bank 4.0.0 (Abzianidze et al. 2017)."""

    BUILDER_CONFIGS = _configs("pmb-en", "pmb-de")

    def _read(self, files: Files) -> Corpus:
        contents = Contents()
        for split, stem in _SPLIT_FILE_NAMES.items():
            source = self._source(files, f"{stem}.conll", ReadOptions(tokens_column="1", tags_column="4"))
            read_word_rows(source)
            source.notes.clear()  # they only name the other layers of annotation
            source.entries = [SplitRow(document, None) for document in _documents(source)]
            contents.add(source, "conll", split)
        return contents.accepted(skip_invalid=False)


def _documents(source: Source) -> Iterator[Utterance]:
    """Join the sentences of each `# newdoc` into one utterance, as the corpus `semtag` has them."""
    first_lines = [number for number, line in source.lines() if line.startswith("# newdoc")]
    sentences = (entry.utterance for entry in source.entries)
    for documents_begun, group in groupby(sentences, key=lambda sentence: bisect(first_lines, sentence.line)):
        if documents_begun:
            yield _joined(list(group))
        else:  # a sentence outside any document stands alone
            yield from (_joined([sentence]) for sentence in group)


def _joined(sentences: list[Utterance]) -> Utterance:
    text = " ".join(sentence.text for sentence in sentences)
    # A `~` stands for a space inside a token, as in `New~York`.
    tokens = [re.sub(r"(?<=.)~(?=.)", " ", token) for sentence in sentences for token in sentence.tokens]
    tags = [tag for sentence in sentences for tag in sentence.tags]
    return Utterance(text, tokens, tags)


class SemanticTags(_Builder):
    """Universal semantic tags 0.1.0 (Abzianidze and Bos 2017), split by the last digit of the document number."""

    BUILDER_CONFIGS = _configs("semtag", "semtag-silver")

    def _read(self, files: Files) -> Corpus:
        trains_on_silver = self.config.name == "semtag-silver"
        gold = Contents()
        silver = Contents()
        for name in sorted(files):
            match = SEMTAG_DOCUMENT.search(name)
            if match is None:
                continue
            if match["quality"] == "gold":
                split = _SEMTAG_SPLIT_BY_LAST_DIGIT.get(match["last_digit"], "train")
                gold.add(self._read_document(files, name), "semtag", split)
            elif trains_on_silver:
                silver.add(self._read_document(files, name), "semtag", "train")

        corpus = gold.accepted(skip_invalid=False)
        if trains_on_silver:
            gold_texts = {utterance.text for utterance in gold.utterances}
            silver_rows = silver.accepted(skip_invalid=False).get("train", [])
            corpus["train"] = [utterance for utterance in silver_rows if utterance.text not in gold_texts]
        if not corpus.get("train"):
            raise ValueError(f"{self.config.data_dir} holds no training documents of {self.config.name}.")
        return corpus

    def _read_document(self, files: Files, name: str) -> Source:
        """A document is one utterance, with a tag, a tab and a word on each line."""
        source = self._source(files, name)
        words = []
        tags = []
        with source.at(1):
            for number, line in source.lines():
                if not line:
                    continue
                tag, tab, word = line.partition("\t")
                if not tab:
                    source.at(number)
                    raise InvalidUtteranceError("expected a tag, a tab and a word")
                words.append(word)
                tags.append(tag)
            source.add_words(words, tags)
        return source


BUILDERS = {
    config.name: builder for builder in (SlotCorpus, SemanticTags, MeaningBank) for config in builder.BUILDER_CONFIGS
}
