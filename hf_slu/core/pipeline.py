"""The `slot-filling` and `semantic-tagging` pipelines: the Tagger, in the form that transformers loads."""

from typing import TYPE_CHECKING, Any

from transformers import Pipeline

from hf_slu.core.saving.visibility import PrivateByDefault
from hf_slu.core.tagging.tagger import Tagger
from hf_slu.core.tagging.torch_backend import TorchBackend
from hf_slu.core.tokenization import SluTokenizer

if TYPE_CHECKING:
    from hf_slu.core.models.base import SluModel

# Naming the real tasks in a saved config would make them ask for `trust_remote_code` even with the package imported.
REMOTE_PIPELINES = {"hf-slu": {"impl": "pipeline.SluPipeline", "pt": ["AutoModelForTokenClassification"]}}
_NOT_OPTIONS = ("dtype", "local_files_only", "num_workers")  # which `pipeline()` passes on, or stock pipelines take


class SluPipeline(PrivateByDefault, Pipeline):
    """It takes the inputs and options of `Tagger`, and gives its results."""

    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False
    _load_tokenizer = True
    model: "SluModel"
    tokenizer: SluTokenizer

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not hasattr(self.model, "scheme") or not hasattr(self.tokenizer, "encode_words"):
            raise ValueError(f"The {self.task} pipeline needs an hf-slu model with the tokenizer saved beside it.")
        options = {"batch_size": self._batch_size or None, **self._forward_params}
        task = self.task if self.task in ("slot-filling", "semantic-tagging") else None
        self.tagger = Tagger(TorchBackend(self.model), self.tokenizer.preprocessor, task, **options)

    def __call__(self, inputs: Any, *, batch_size: int | None = None, **kwargs: Any) -> Any:
        """The stock machinery is passed by: it costs more for each text than a small model does."""
        options = self._sanitize_parameters(**kwargs)[1]
        return self._forward(inputs, **options, **({"batch_size": batch_size} if batch_size else {}))

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, {name: value for name, value in kwargs.items() if name not in _NOT_OPTIONS}, {}

    def preprocess(self, inputs: Any) -> Any:
        return inputs

    def _forward(self, inputs: Any, **options: Any) -> Any:
        return self.tagger(inputs, **options)

    def postprocess(self, results: Any) -> Any:
        return results
