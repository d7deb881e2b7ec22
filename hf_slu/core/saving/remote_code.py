"""The code that a saved model carries. transformers follows only imports of siblings, so the package is flattened."""

import re
from functools import cache
from os import PathLike
from pathlib import Path

_IMPORT = re.compile(r"^( *)from hf_slu\.((?:\w+\.)*)(\w+) import (\([^)]*\)|.*)", re.MULTILINE)
ENTRY_POINTS = ("configuration", "models", "pipeline", "tokenization")  # saved configs name these files


def _original(name: str) -> Path:
    return next(Path(__file__).parents[1].rglob(f"{name}.py"))


@cache
def flat_sources(entry_points: tuple[str, ...] = ENTRY_POINTS, unused: frozenset[str] = frozenset()) -> dict[str, str]:
    """Each file that the entry points need, by its base name, with its imports rewritten.

    The `unused` modules stay behind, with all that only they import. So their names may be read only in functions.
    """
    root = Path(__file__).parents[2]
    paths = {name: _original(name) for name in entry_points}
    waiting, sources = list(paths), {}

    def flattened(line: re.Match[str]) -> str:
        indent, package, module, names = line.groups()
        if module in unused:
            refusal = f'{indent}raise ImportError("{module} is not saved with this model. It needs hf-slu installed.")'
            return refusal if indent else f"# This model does not run {module}."
        path = root.joinpath(*package.split("."), f"{module}.py")
        waiting.extend([] if module in paths else [module])
        if paths.setdefault(module, path) != path:
            raise ImportError(f"{path} and {paths[module]} share a name, so they cannot be saved side by side.")
        return f"{indent}from .{module} import {names}"

    while waiting:
        name = waiting.pop()
        sources[f"{name}.py"] = _IMPORT.sub(flattened, paths[name].read_text(encoding="utf-8"))
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(root.glob("assistant/languages/*.toml"))}
    return sources | {"language_texts.py": f"def language_text(name):\n    return {texts!r}.get(name, '')\n"}


def flatten_saved_code(
    folder: str | PathLike[str], entry_points: tuple[str, ...], unused: frozenset[str] = frozenset()
) -> None:
    """Complete the copies that transformers has just made in `folder`. Code that is itself a copy is flat already."""
    copies = (Path(folder, f"{name}.py") for name in entry_points)
    if __name__.startswith("hf_slu.") and any(
        copy.is_file()
        and copy.read_bytes() == _original(copy.stem).read_bytes()
        and not copy.samefile(_original(copy.stem))
        for copy in copies
    ):
        for name, source in flat_sources(entry_points, unused).items():
            Path(folder, name).write_text(source, encoding="utf-8")
