"""Registering the assistant's extensions with the core, and the Auto classes and pipelines with transformers.

Neither imports anything until it is needed.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType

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
    """A finder that waits for transformers to be executed. Being found is not enough: libraries only probe for it.

    It also waits for any of the package's modules that is importing transformers, since registering needs them whole.
    """

    def __init__(self) -> None:
        self._unfinished_imports = 0

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "transformers" and not name.startswith("hf_slu."):
            return None
        others = [finder for finder in sys.meta_path if not isinstance(finder, _AfterTransformers)]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _WatchedLoader(spec.loader, self)  # type: ignore[assignment]
        return spec

    @contextmanager
    def importing(self) -> Iterator[None]:
        self._unfinished_imports += 1
        try:
            yield
        finally:
            self._unfinished_imports -= 1
        if not self._unfinished_imports and "transformers" in sys.modules and self in sys.meta_path:
            sys.meta_path.remove(self)
            _register()


class _WatchedLoader:
    def __init__(self, loader: Loader, finder: _AfterTransformers) -> None:
        self._loader = loader
        self._finder = finder

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        with self._finder.importing():
            self._loader.exec_module(module)
