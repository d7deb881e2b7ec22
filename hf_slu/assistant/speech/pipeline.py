"""The `spoken-slot-filling` pipeline. Importing this registers it."""

from typing import Any

from transformers import AutoModelForTokenClassification
from transformers.pipelines import PIPELINE_REGISTRY

from hf_slu.assistant.speech.listener import Listener
from hf_slu.core.pipeline import SluPipeline


class SpokenPipeline(SluPipeline):
    """It takes the audio inputs of the stock speech-recognition pipeline, and gives the results of `slot-filling`.

    Args:
        speech_model: The folder or Hub id of a Whisper or CTC model. By default, whisper-base.

    Example:
        >>> nlu = pipeline("spoken-slot-filling", model="bot")
        >>> nlu("order.wav")["text"]
        'Send three ferns.'
    """

    def __init__(self, *args: Any, speech_model: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.listener = Listener(self.tagger, speech_model, self.device)

    def _forward(self, inputs: Any, **options: Any) -> Any:
        return self.listener(inputs, **options)


PIPELINE_REGISTRY.register_pipeline("spoken-slot-filling", SpokenPipeline, AutoModelForTokenClassification, type="text")
del SpokenPipeline._registered_impl  # as in `core/auto.py`
