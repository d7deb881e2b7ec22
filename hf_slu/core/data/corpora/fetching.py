"""Getting the files of a public corpus: from a local folder or zip, or from their pinned address."""

import hashlib
import re
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from hf_slu.core.data.corpora.addresses import ORIGINS, SEMTAG_ARCHIVE

if TYPE_CHECKING:
    from datasets import DownloadManager

Files = dict[str, bytes]  # each file's content, by its name within the corpus
# A document of the semantic tags corpus, such as `gold/p00_d0717.rte.g`.
SEMTAG_DOCUMENT = re.compile(r"(?:^|/)(?P<quality>gold|silver)/p\d+_d\d*(?P<last_digit>\d)\.[^/]*$")


def download_files(corpus: str, mirror: str | None, manager: "DownloadManager") -> Files:
    """Download a corpus's files, and check each against its pinned checksum."""
    origin = ORIGINS[corpus]
    base_url = (mirror or origin.url).rstrip("/")
    files: Files = {}
    for name, checksum in origin.files.items():
        try:
            path = Path(manager.download(f"{base_url}/{name}"))
        except Exception as error:  # each HTTP library under `datasets` has errors of its own
            raise ConnectionError(
                f"Cannot download {corpus} ({type(error).__name__}). Fetch {', '.join(origin.files)} "
                f"from {base_url}/ into a folder, under those names, and pass the folder as --data_dir."
            ) from error
        content = path.read_bytes()
        is_archive = name == SEMTAG_ARCHIVE
        fails_checksum = checksum is not None and hashlib.sha256(content).hexdigest() != checksum
        if fails_checksum or (is_archive and not zipfile.is_zipfile(path)):
            path.unlink()  # or the next try would get the same file from the cache
            raise ValueError(
                f"{base_url}/{name} is not the pinned file: it fails its checksum. Try again, or use --data_dir."
            )
        if is_archive:
            files.update(_unzipped(path))
        else:
            files[name] = content
    return files


def local_files(corpus: str, root: Path) -> Files:
    """Find a corpus's files wherever they lie in a folder or zip, and return them under their pinned names."""
    if not root.exists():
        raise FileNotFoundError(f"{root} does not exist. {_advice(corpus)}")
    names = ORIGINS[corpus].files
    if SEMTAG_ARCHIVE in names:
        return _semtag_documents(root)

    files = {}
    if root.is_dir():
        for name in names:
            paths = [path.relative_to(root).as_posix() for path in root.rglob(name)]
            files[name] = (root / _choose_path(corpus, root, name, paths)).read_bytes()
    else:
        unzipped = _unzipped(root)
        for name in names:
            files[name] = unzipped[_choose_path(corpus, root, name, list(unzipped))]
    return files


def _choose_path(corpus: str, root: Path, name: str, paths: list[str]) -> str:
    """Choose the path that ends in a name. A whole repository has several, and then the corpus's own folder counts."""
    candidates = [path for path in paths if f"/{path}".endswith(f"/{name}")]
    in_corpus_folder = re.compile(rf"(?:^|/){corpus.removeprefix('pmb-')}/(?:gold/)?{name}$")
    preferred = [path for path in candidates if path == name or in_corpus_folder.search(path)]
    candidates = preferred or candidates
    if len(candidates) != 1:
        raise FileNotFoundError(f"{root} has {'several' if candidates else 'no'} {name}. {_advice(corpus)}")
    return candidates[0]


def _semtag_documents(root: Path) -> Files:
    """The root is the archive, a folder that holds it, or a folder that it was unpacked into."""
    archive = root / SEMTAG_ARCHIVE if root.is_dir() else root
    if archive.is_file():
        files = _unzipped(archive)
    else:
        files = {path.as_posix(): path.read_bytes() for path in sorted(root.rglob("p*_d*")) if path.is_file()}
    documents = {}
    for path, content in files.items():
        match = SEMTAG_DOCUMENT.search(path)
        if match:
            documents[match[0].lstrip("/")] = content
    return documents


def _advice(corpus: str) -> str:
    origin = ORIGINS[corpus]
    return f"{corpus} needs {', '.join(origin.files)}, from {origin.url}/."


def _unzipped(path: Path) -> Files:
    try:
        with zipfile.ZipFile(path) as archive:
            return {entry.filename: archive.read(entry) for entry in archive.infolist() if not entry.is_dir()}
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is not a folder or a whole zip file: {error}.") from error
