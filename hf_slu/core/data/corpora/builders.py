"""The `datasets` builders of the public corpora."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import datasets

from hf_slu.core.data.checked_corpus import CheckedCorpus
from hf_slu.core.data.corpora.addresses import ORIGINS
from hf_slu.core.data.corpora.fetching import SEMTAG_DOCUMENT, Files, download_files, local_files
from hf_slu.core.data.corpus_file import CorpusFile, InvalidUtteranceError
from hf_slu.core.data.dataset_rows import columns_of, features_of, rows_of
from hf_slu.core.data.seq_files import read_seq_files
from hf_slu.core.data.utterance import SPLITS, Corpus, Utterance

_SPLIT_FILE_NAMES = {"train": "train", "validation": "dev", "test": "test"}
_SEMTAG_SPLIT_BY_LAST_DIGIT = {"0": "test", "1": "validation"}  # the other digits are `train`
_PMB_COLUMNS = 7
_PMB_SEMTAG_COLUMN = 3
_PMB_COMMENT = re.compile("#+ ")  # the row of the token `#` has a tab there
_PMB_TEXT = "# raw sent ="
_PMB_SPACE = re.compile(r"(?<=.)~(?=.)")  # inside a token, as in `New~York`

_NumberedLine = tuple[int, str]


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
        return enumerate(rows_of(columns_of(utterances, self.info.features)))

    def _open(self, files: Files, name: str) -> CorpusFile:
        path_in_messages = Path(self.config.data_dir or self.config.name, name)
        return CorpusFile(path_in_messages, files[name])


class SlotCorpus(_Builder):
    """ATIS (Hemphill et al. 1990) and SNIPS (Coucke et al. 2018), as split by Goo et al. 2018."""

    BUILDER_CONFIGS = _configs("atis", "snips")

    def _read(self, files: Files) -> Corpus:
        contents = CheckedCorpus()
        for split, folder in _SPLIT_FILE_NAMES.items():
            words = self._open(files, f"{folder}/seq.in")
            tags = self._open(files, f"{folder}/seq.out")
            intents = self._open(files, f"{folder}/label")
            read_seq_files(words, tags, intents)
            contents.add(words, "seq", split)
        return contents.accepted(skip_invalid=False)


class MeaningBank(_Builder):
    """The gold sem-tags of the Parallel Meaning Bank 4.0.0 (Abzianidze et al. 2017)."""

    BUILDER_CONFIGS = _configs("pmb-en", "pmb-de")

    def _read(self, files: Files) -> Corpus:
        contents = CheckedCorpus()
        for split, stem in _SPLIT_FILE_NAMES.items():
            file = self._open(files, f"{stem}.conll")
            for document in _pmb_documents(file):
                _add_pmb_document(file, document)
            contents.add(file, "conll", split)
        return contents.accepted(skip_invalid=False)


def _pmb_documents(file: CorpusFile) -> list[list[_NumberedLine]]:
    """A document starts at a `# newdoc` comment. It is one utterance, as in the corpus `semtag`."""
    documents: list[list[_NumberedLine]] = [[]]
    for number, line in file.filled_lines():
        if line.startswith("# newdoc"):
            documents.append([])
        documents[-1].append((number, line))
    return documents


def _add_pmb_document(file: CorpusFile, lines: list[_NumberedLine]) -> None:
    """Each sentence's text is in a comment, and each token has a row with a cell for every layer of annotation."""
    sentences = [line.removeprefix(_PMB_TEXT).strip() for _, line in lines if line.startswith(_PMB_TEXT)]
    rows = [(number, line.split("\t")) for number, line in lines if not _PMB_COMMENT.match(line)]
    if not rows:
        return
    first_line, _ = rows[0]
    with file.at(first_line):
        for number, cells in rows:
            if len(cells) != _PMB_COLUMNS:
                file.at(number)
                raise InvalidUtteranceError(f"expected {_PMB_COLUMNS} columns; got {len(cells)}: {cells}")
        tokens = [_PMB_SPACE.sub(" ", cells[0]) for _, cells in rows]
        tags = [cells[_PMB_SEMTAG_COLUMN] for _, cells in rows]
        file.add_words(tokens, tags, text=" ".join(sentences))


class SemanticTags(_Builder):
    """Universal semantic tags 0.1.0 (Abzianidze and Bos 2017), split by the last digit of the document number."""

    BUILDER_CONFIGS = _configs("semtag", "semtag-silver")

    def _read(self, files: Files) -> Corpus:
        trains_on_silver = self.config.name == "semtag-silver"
        gold = CheckedCorpus()
        silver = CheckedCorpus()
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

    def _read_document(self, files: Files, name: str) -> CorpusFile:
        """A document is one utterance, with a tag, a tab and a word on each line."""
        file = self._open(files, name)
        words = []
        tags = []
        with file.at(1):
            for number, line in file.lines():
                if not line:
                    continue
                tag, tab, word = line.partition("\t")
                if not tab:
                    file.at(number)
                    raise InvalidUtteranceError("expected a tag, a tab and a word")
                words.append(word)
                tags.append(tag)
            file.add_words(words, tags)
        return file


BUILDERS = {
    config.name: builder for builder in (SlotCorpus, SemanticTags, MeaningBank) for config in builder.BUILDER_CONFIGS
}
