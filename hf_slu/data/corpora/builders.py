"""`datasets` builders for the public corpora, from a folder, a zip or their pinned sources."""

import hashlib
import re
import zipfile
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import datasets

from hf_slu.data.corpora.addresses import ORIGINS, SEMTAG_ARCHIVE
from hf_slu.data.files import Contents
from hf_slu.data.formats.columns import read_word_rows
from hf_slu.data.formats.lines import read_seq_files
from hf_slu.data.source import InvalidUtteranceError, ReadOptions, Source, SplitRow
from hf_slu.data.utterance import SPLITS, Corpus, Utterance, columns_of, features_of

Files = dict[str, bytes]
_FOLDERS = {"train": "train", "validation": "dev", "test": "test"}
_DOCUMENT = re.compile(r"(?:^|/)(gold|silver)/p\d+_d\d*(\d)\.[^/]*$")


@dataclass
class CorpusConfig(datasets.BuilderConfig):
    """`data_dir` is a folder or a zip. Without it the files are downloaded, from `mirror` if that is given."""

    mirror: str | None = None

    def create_config_id(self, config_kwargs: dict[str, Any], custom_features: Any = None) -> str:
        """Local files are known by their content, so that an edit is never answered from the cache."""
        digest = hashlib.sha256()
        for name, content in _local_files(self.name, Path(self.data_dir)).items() if self.data_dir else ():
            digest.update(f"{name}:{len(content)}:".encode() + content)
        return f"{self.name}-{digest.hexdigest()[:16] if self.data_dir else 'download'}"


def _configs(*names: str) -> list[CorpusConfig]:
    return [CorpusConfig(name=name, version=datasets.Version("1.0.0")) for name in names]


class _Builder(datasets.GeneratorBasedBuilder):
    BUILDER_CONFIG_CLASS = CorpusConfig

    def _read(self, files: Files) -> Corpus:
        raise NotImplementedError

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(description=self.__doc__, homepage=ORIGINS[self.config.name].url)

    def _split_generators(self, dl_manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        name, data_dir = self.config.name, self.config.data_dir
        corpus = self._read(_local_files(name, Path(data_dir)) if data_dir else self._download(dl_manager))
        self.info.features = features_of(corpus)  # the tags are known only now
        return [datasets.SplitGenerator(split, {"utterances": corpus[split]}) for split in SPLITS if split in corpus]

    def _generate_examples(self, utterances: Any) -> Iterator[tuple[int, dict[str, Any]]]:
        columns = columns_of(utterances, self.info.features)
        return enumerate(dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))

    def _download(self, manager: datasets.DownloadManager) -> Files:
        origin = ORIGINS[self.config.name]
        base = (self.config.mirror or origin.url).rstrip("/")
        files: Files = {}
        for name, expected in origin.files.items():
            try:
                path = Path(manager.download(f"{base}/{name}"))
            except Exception as error:  # each HTTP library under `datasets` has errors of its own
                raise ConnectionError(
                    f"Cannot download {self.config.name} ({type(error).__name__}). Fetch {', '.join(origin.files)} "
                    f"from {base}/ into a folder, under those names, and pass the folder as --data_dir."
                ) from error
            content = path.read_bytes()
            if expected not in (None, hashlib.sha256(content).hexdigest()) or (
                name == SEMTAG_ARCHIVE and not zipfile.is_zipfile(path)
            ):
                path.unlink()  # or the next try would be given the same file
                raise ValueError(
                    f"{base}/{name} is not the pinned file: it fails its checksum. Try again, or use --data_dir."
                )
            files.update(_unzipped(path) if name == SEMTAG_ARCHIVE else {name: content})
        return files

    def _source(self, files: Files, name: str, **options: Any) -> Source:
        return Source(Path(self.config.data_dir or self.config.name, name), ReadOptions(**options), files[name])


class SlotCorpus(_Builder):
    """ATIS (Hemphill et al. 1990) and SNIPS (Coucke et al. 2018), as split by Goo et al. 2018."""

    BUILDER_CONFIGS = _configs("atis", "snips")

    def _read(self, files: Files) -> Corpus:
        contents = Contents()
        for split, folder in _FOLDERS.items():
            words, tags, intents = (self._source(files, f"{folder}/{name}") for name in ("seq.in", "seq.out", "label"))
            read_seq_files(words, tags, intents)
            contents.add(words, "seq", split)
        return contents.accepted(skip_invalid=False)


class MeaningBank(_Builder):
    """The gold sem-tags of the Parallel Meaning Bank 4.0.0 (Abzianidze et al. 2017)."""

    BUILDER_CONFIGS = _configs("pmb-en", "pmb-de")

    def _read(self, files: Files) -> Corpus:
        contents = Contents()
        for split, stem in _FOLDERS.items():
            source = self._source(files, f"{stem}.conll", tokens_column="1", tags_column="4")
            read_word_rows(source)
            source.notes.clear()
            openings = [number for number, line in source.lines() if line.startswith("# newdoc")]
            documents = groupby(source.entries, lambda entry: bisect(openings, line := entry.utterance.line) or -line)  # noqa: B023
            source.entries = [_joined(list(sentences)) for _, sentences in documents]
            contents.add(source, "conll", split)
        return contents.accepted(skip_invalid=False)


def _joined(sentences: list[SplitRow]) -> SplitRow:
    """A document is one utterance, as in `semtag`. `~` stands for the spaces inside a token."""
    parts = [entry.utterance for entry in sentences]
    tokens = [re.sub(r"(?<=.)~(?=.)", " ", token) for part in parts for token in part.tokens]
    tags = [tag for part in parts for tag in part.tags]
    return sentences[0]._replace(utterance=Utterance(" ".join(part.text for part in parts), tokens, tags))


class SemanticTags(_Builder):
    """Universal semantic tags 0.1.0 (Abzianidze and Bos 2017), split by the last digit of the document number."""

    BUILDER_CONFIGS = _configs("semtag", "semtag-silver")

    def _read(self, files: Files) -> Corpus:
        gold, silver = Contents(), Contents()
        for name in sorted(files):
            match = _DOCUMENT.search(name)
            if match and match[1] == "gold":
                gold.add(self._document(files, name), "semtag", {"0": "test", "1": "validation"}.get(match[2], "train"))
            elif match and self.config.name == "semtag-silver":
                silver.add(self._document(files, name), "semtag")
        corpus = gold.accepted(skip_invalid=False)
        if self.config.name == "semtag-silver":
            seen = {utterance.text for split in corpus.values() for utterance in split}
            corpus["train"] = [
                one for one in silver.accepted(skip_invalid=False).get("train", []) if one.text not in seen
            ]
        if not corpus.get("train"):
            raise ValueError(f"{self.config.data_dir} holds no training documents of {self.config.name}.")
        return corpus

    def _document(self, files: Files, name: str) -> Source:
        source = self._source(files, name)
        rows = {number: line.split("\t", 1) for number, line in source.lines() if line}
        torn = [number for number, cells in rows.items() if len(cells) != 2]
        with source.at(torn[0] if torn else 1):
            if torn:
                raise InvalidUtteranceError("expected a tag, a tab and a word")
            source.add_words([word for _, word in rows.values()], [tag for tag, _ in rows.values()])
        return source


BUILDERS = {
    config.name: builder for builder in (SlotCorpus, SemanticTags, MeaningBank) for config in builder.BUILDER_CONFIGS
}


def _local_files(corpus: str, root: Path) -> Files:
    """The corpus's files under their pinned names, wherever they lie in the folder or zip."""
    origin = ORIGINS[corpus]
    advice = f"{corpus} needs {', '.join(origin.files)}, from {origin.url}/."
    if not root.exists():
        raise FileNotFoundError(f"{root} does not exist. {advice}")
    if SEMTAG_ARCHIVE in origin.files:
        archive = root / SEMTAG_ARCHIVE if root.is_dir() else root
        found = (
            _unzipped(archive)
            if archive.is_file()
            else {path.as_posix(): path.read_bytes() for path in sorted(root.rglob("p*_d*")) if path.is_file()}
        )
        return {match[0].lstrip("/"): content for name, content in found.items() if (match := _DOCUMENT.search(name))}
    unzipped = None if root.is_dir() else _unzipped(root)
    files = {}
    for name in origin.files:
        paths = [path.relative_to(root).as_posix() for path in root.rglob(name)] if unzipped is None else list(unzipped)
        paths = [path for path in paths if f"/{path}".endswith(f"/{name}")]
        # Of several, as in a whole repository, the one in this corpus's own folder.
        own = [
            path
            for path in paths
            if path == name or re.search(rf"(?:^|/){corpus.removeprefix('pmb-')}/(?:gold/)?{name}$", path)
        ]
        if len(own or paths) != 1:
            raise FileNotFoundError(f"{root} has {'several' if paths else 'no'} {name}. {advice}")
        files[name] = (root / (own or paths)[0]).read_bytes() if unzipped is None else unzipped[(own or paths)[0]]
    return files


def _unzipped(path: Path) -> Files:
    try:
        with zipfile.ZipFile(path) as archive:
            return {entry.filename: archive.read(entry) for entry in archive.infolist() if not entry.is_dir()}
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is not a folder or a whole zip file: {error}.") from error
