"""Registering the assistant's extensions with the core, and the Auto classes and pipelines with transformers.

Neither imports anything until it is needed.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from hf_slu.core.extensions import extend

# Each extension point of the core, with the subclass for it. A saved model carries the first table's, if it needs them.
TAGGING_EXTENSIONS = {
    "ExtraSettings": "hf_slu.assistant.modeling.assistant_settings:AssistantSettings",
    "ModelExtension": "hf_slu.assistant.modeling.model_extension:AssistantModelExtension",
    "Preprocessor": "hf_slu.assistant.values.schema_preprocessor:SchemaPreprocessor",
    "Tagger": "hf_slu.assistant.tagging.assistant_tagger:AssistantTagger",
    "TorchBackend": "hf_slu.assistant.modeling.assistant_torch_backend:AssistantTorchBackend",
}
EXTENSIONS = {
    **TAGGING_EXTENSIONS,
    "CodeCopier": "hf_slu.remote_code:PackageCopier",
    "CorpusReader": "hf_slu.assistant.data.corpus:AnyFormatReader",
    "TrainerExtension": "hf_slu.assistant.training.callbacks:AssistantCallbacks",
    "CollatorExtension": "hf_slu.assistant.training.batches:HintsAndCommands",
}


def register_extensions() -> None:
    for point, subclass in EXTENSIONS.items():
        extend(point, partial(resolve_name, subclass))


def register_with_transformers() -> None:
    if "transformers" in sys.modules:
        _register()
    else:
        sys.meta_path.insert(0, _AfterTransformers())


def _register() -> None:
    transformers = sys.modules["transformers"]
    is_whole = Path(__file__).with_name("training").is_dir()  # an export's copy of the package has no torch code
    if transformers is not None and is_whole and transformers.is_torch_available():
        import_module("hf_slu.core.auto")
        import_module("hf_slu.assistant.speech.pipeline")


class _AfterTransformers:
    """A finder that waits for transformers to be executed. Being found is not enough: libraries only probe for it."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "transformers":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _Registering(spec.loader)  # type: ignore[assignment]
        return spec


class _Registering:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _register()
