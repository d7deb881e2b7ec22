"""The text of each language's file. A saved model carries only modules, so its copy of this one holds the texts."""

from pathlib import Path


def language_text(name: str) -> str:
    path = Path(__file__).with_name(f"{name}.toml")
    return path.read_text(encoding="utf-8") if path.is_file() else ""
