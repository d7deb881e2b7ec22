"""A recogniser before a Tagger: audio in, and the Tagger's result out."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
import transformers

from hf_slu.assistant.speech.audio import is_several, pieces, read_audio
from hf_slu.assistant.speech.ctc_decoding import CtcRecogniser
from hf_slu.assistant.speech.whisper_decoding import WhisperRecogniser
from hf_slu.assistant.tagging.assistant_tagger import INPUT_OPTIONS, AssistantTagger, is_spoken
from hf_slu.assistant.tagging.hypotheses import Hypothesis
from hf_slu.core.results import Result
from hf_slu.core.saving.opening import checked_device, quiet_loading

DEFAULT_SPEECH_MODEL = "openai/whisper-base"
_ONLY_FOR_TRAINING = "masked_spec_embed"  # a weight that some checkpoints leave out


class Listener:
    """Understands recordings, with a stock recogniser whose decoding is biased toward the tagger's own words.

    Args:
        tagger: From `hf_slu.load`, or a pipeline's.
        speech_model: The folder or Hub id of a Whisper or CTC model. By default, whisper-base.
        device: Where the recogniser runs.

    Example:
        >>> Listener(hf_slu.load("bot"))("order.wav")["text"]
        'Send three ferns.'
    """

    def __init__(
        self,
        tagger: AssistantTagger,
        speech_model: str | os.PathLike[str] | None = None,
        device: str | int | torch.device | None = None,
    ) -> None:
        self.tagger = tagger
        self.recogniser = _open_recogniser(os.fspath(speech_model or DEFAULT_SPEECH_MODEL), checked_device(device))

    def __call__(self, inputs: Any, **options: Any) -> Any:
        """One recording gives one result, a list a list, and an iterator an iterator. The options are the Tagger's."""
        tagger = self.tagger.configured(**options)
        if not is_several(inputs) and not isinstance(inputs, Iterator):
            return self._understand(inputs, tagger)
        results = (self._understand(recording, tagger) for recording in inputs)
        return list(results) if isinstance(inputs, Sequence) else results

    def _understand(self, recording: object, tagger: AssistantTagger) -> Result:
        """`recording` may also be another recogniser's hypotheses."""
        spoken = recording
        if not is_spoken(recording):
            options = {name: recording.get(name) for name in INPUT_OPTIONS} if isinstance(recording, Mapping) else {}
            spoken = {"hypotheses": [hypothesis._asdict() for hypothesis in self._hear(recording, tagger)], **options}
        result: Result = tagger(spoken)
        return result

    def _hear(self, recording: object, tagger: AssistantTagger) -> list[Hypothesis]:
        """A long recording is heard in pieces, and has one hypothesis: the best of each piece, joined."""
        recogniser = self.recogniser
        respeller = tagger.respeller(tagger.options.schema)
        samples = read_audio(recording, recogniser.rate)
        audible = (piece for piece in pieces(samples, recogniser.rate, recogniser.longest) if piece.any())
        by_piece = list(filter(None, (recogniser.hypotheses(piece, respeller) for piece in audible)))
        if len(by_piece) == 1:
            return by_piece[0]
        return [Hypothesis(" ".join(hypotheses[0].text for hypotheses in by_piece), 0.0)]


def _open_recogniser(name: str, device: torch.device) -> WhisperRecogniser | CtcRecogniser:
    """No code that is saved with it is run, and nothing is unpickled."""
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise OSError(f"Cannot open the speech model {name}: {str(error).splitlines()[0]}") from error
    is_whisper = config.model_type == "whisper"
    if not is_whisper and type(config) not in transformers.MODEL_FOR_CTC_MAPPING:
        raise ValueError(f"{name} is a {config.model_type} model. A speech model must be Whisper, or a CTC model.")
    auto_class = transformers.AutoModelForSpeechSeq2Seq if is_whisper else transformers.AutoModelForCTC
    with quiet_loading():
        model, report = auto_class.from_pretrained(
            name, config=config, use_safetensors=True, dtype=torch.float32, output_loading_info=True
        )
    if missing := sorted(key for key in report["missing_keys"] if _ONLY_FOR_TRAINING not in key):
        raise ValueError(f"{name} was not trained to recognise speech: it lacks {missing[0]}.")
    features = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    recogniser_class = WhisperRecogniser if is_whisper else CtcRecogniser
    return recogniser_class(model.to(device), features, tokenizer)
