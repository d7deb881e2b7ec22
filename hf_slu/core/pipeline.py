"""The `slot-filling` and `semantic-tagging` pipelines: the Tagger, in the form that transformers loads."""

from typing import Any

from transformers import Pipeline

from hf_slu.core.saving.visibility import PrivateByDefault

TASKS = ("slot-filling", "semantic-tagging")
# Naming the real tasks in a saved config would make them ask for `trust_remote_code` even with the package imported.
REMOTE_PIPELINES = {"hf-slu": {"impl": "pipeline.SluPipeline", "pt": ["AutoModelForTokenClassification"]}}
_NOT_OPTIONS = ("dtype", "local_files_only", "num_workers")  # which `pipeline()` passes on, or stock pipelines take

Options = dict[str, object]


class SluPipeline(PrivateByDefault, Pipeline):
    """It takes the inputs and options of `Tagger`, and gives its results."""

    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False
    _load_tokenizer = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not hasattr(self.model, "tagger") or not hasattr(self.tokenizer, "preprocessor"):
            raise ValueError(f"The {self.task} pipeline needs an hf-slu model with the tokenizer saved beside it.")
        options = {"batch_size": self._batch_size or None, **self._forward_params}
        self.tagger = self.model.tagger(self.tokenizer, self.task if self.task in TASKS else None, **options)

    def __call__(self, inputs: object, *, batch_size: int | None = None, **kwargs: object) -> object:
        """The stock machinery is passed by: it costs more for each text than a small model does."""
        _, options, _ = self._sanitize_parameters(**kwargs)
        if batch_size:
            options["batch_size"] = batch_size
        return self._forward(inputs, **options)

    def _sanitize_parameters(self, **kwargs: object) -> tuple[Options, Options, Options]:
        return {}, {name: value for name, value in kwargs.items() if name not in _NOT_OPTIONS}, {}

    def preprocess(self, inputs: object) -> object:
        return inputs

    def _forward(self, inputs: object, **options: object) -> object:
        return self.tagger(inputs, **options)

    def postprocess(self, results: object) -> object:
        return results
