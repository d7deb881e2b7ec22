"""A zip file as a folder, read in place."""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TypeAlias, cast

MAX_FILE_BYTES = 2_000_000_000
_MAX_FOLDER_DEPTH = 50  # folders are walked by recursion
_DAMAGED_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)
_ENCRYPTED_FLAG = 0x1
_HIDDEN_PREFIXES = (".", "__MACOSX")

_ZipFolder: TypeAlias = "dict[str, _ZipFolder | zipfile.ZipInfo]"


@dataclass(frozen=True)
class ZipPath:
    """A path inside a zip file, with the methods of `Path` that the readers use.

    Unlike `zipfile.Path`, it accepts the names with backslashes that Windows tools write.
    """

    archive: zipfile.ZipFile
    parts: tuple[str, ...]
    root: _ZipFolder = field(compare=False)  # the listing of the whole zip

    def __str__(self) -> str:
        return "/".join((str(self.archive.filename), *self.parts))

    def __truediv__(self, name: str) -> "ZipPath":
        return replace(self, parts=(*self.parts, *PurePosixPath(name).parts))

    @property
    def parent(self) -> "ZipPath":
        return replace(self, parts=self.parts[:-1])

    @property
    def name(self) -> str:
        return PurePosixPath(str(self)).name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    def is_dir(self) -> bool:
        return isinstance(self._entry(), dict)

    def is_file(self) -> bool:
        return isinstance(self._entry(), zipfile.ZipInfo)

    def iterdir(self) -> Iterator["ZipPath"]:
        folder = cast(_ZipFolder, self._entry())
        return (self / name for name in folder)

    def read_bytes(self) -> bytes:
        return self.open("rb").getvalue()

    def open(self, mode: str) -> io.BytesIO:
        entry = cast(zipfile.ZipInfo, self._entry())
        try:
            with self.archive.open(entry) as file:
                # The size limit was checked against the declared sizes, so no more than that is unpacked.
                return io.BytesIO(file.read(entry.file_size + 1))
        except _DAMAGED_ZIP_ERRORS as error:
            cause = "it has a password" if entry.flag_bits & _ENCRYPTED_FLAG else error
            raise ValueError(f"{self} cannot be unpacked: {cause}.") from error

    def _entry(self) -> "_ZipFolder | zipfile.ZipInfo | None":
        entry: _ZipFolder | zipfile.ZipInfo | None = self.root
        for part in self.parts:
            entry = entry.get(part) if isinstance(entry, dict) else None
        return entry


AnyPath = Path | ZipPath


def starts_with(path: AnyPath, magic: bytes) -> bool:
    """Whether the path is a file that begins with these bytes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def children(folder: AnyPath) -> list[AnyPath]:
    """List a folder's files and subfolders by name, without the hidden ones. A missing folder has none."""
    if not folder.is_dir():
        return []
    visible: list[AnyPath] = [path for path in folder.iterdir() if not path.name.startswith(_HIDDEN_PREFIXES)]
    return sorted(visible, key=lambda path: path.name)


def open_zip(path: Path) -> ZipPath:
    """Open a zip file and return its top folder. The caller closes the folder's `archive`."""
    try:
        archive = zipfile.ZipFile(path)
    except _DAMAGED_ZIP_ERRORS as error:
        raise ValueError(f"{path} is not a whole zip file: {error}.") from error
    size = sum(entry.file_size for entry in archive.infolist())
    if size > MAX_FILE_BYTES:
        raise ValueError(f"{path} unpacks to {size:,} bytes, over the limit of {MAX_FILE_BYTES:,}.")
    root: _ZipFolder = {}
    for entry in archive.infolist():
        _add_entry(root, entry, path)
    return ZipPath(archive, (), root)


def _add_entry(root: _ZipFolder, entry: zipfile.ZipInfo, zip_path: Path) -> None:
    *folder_names, file_name = re.split(r"[/\\]", entry.filename)
    if len(folder_names) > _MAX_FOLDER_DEPTH:
        raise ValueError(f"{zip_path} has folders nested past {_MAX_FOLDER_DEPTH} levels, which is the limit.")
    folder = root
    for name in folder_names:
        if not name.strip("."):  # an empty name, `.` or `..`
            continue
        subfolder = folder.setdefault(name, {})
        if not isinstance(subfolder, dict):
            raise ValueError(f"{zip_path} has both a file and a folder named {name!r}.")
        folder = subfolder
    if file_name in folder:
        raise ValueError(f"{zip_path} holds {entry.filename!r} twice.")
    if file_name:  # a folder's own entry ends in a slash
        folder[file_name] = entry
