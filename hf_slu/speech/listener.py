"""A recogniser before a Tagger: audio in, and the Tagger's result out."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
import transformers

from hf_slu.modeling.opening import checked_device, quiet_loading
from hf_slu.speech.audio import is_several, pieces, read_audio
from hf_slu.speech.ctc_decoding import CtcRecogniser
from hf_slu.speech.whisper_decoding import WhisperRecogniser
from hf_slu.tagging.inputs import OWN_OPTIONS, is_spoken
from hf_slu.tagging.tagged_text import Result
from hf_slu.tagging.tagger import Tagger

DEFAULT_SPEECH_MODEL = "openai/whisper-base"


class Listener:
    def __init__(self, tagger: Tagger, speech_model: str | os.PathLike[str] | None = None, device: Any = None) -> None:
        self.tagger = tagger
        self.recogniser = _open(os.fspath(speech_model or DEFAULT_SPEECH_MODEL), checked_device(device))

    def __call__(self, inputs: Any, **options: Any) -> Any:
        """One recording gives one result, a list a list, and an iterator an iterator."""
        tagger = self.tagger.configured(**options)
        if not is_several(inputs) and not isinstance(inputs, Iterator):
            return self._understand(inputs, tagger)
        results = (self._understand(one, tagger) for one in inputs)
        return list(results) if isinstance(inputs, Sequence) else results

    def _understand(self, given: Any, tagger: Tagger) -> Result:
        if not is_spoken(given):
            recogniser, respeller = self.recogniser, tagger.respeller(tagger.options.schema)
            parts = pieces(read_audio(given, recogniser.rate), recogniser.rate, recogniser.longest)
            found = [guesses for part in parts if part.any() and (guesses := recogniser.hypotheses(part, respeller))]
            guesses = found[0] if len(found) == 1 else [(" ".join(one[0][0] for one in found), 0.0)]
            own = {name: given.get(name) for name in OWN_OPTIONS} if isinstance(given, Mapping) else {}
            given = {"hypotheses": [{"text": text, "score": score} for text, score in guesses], **own}
        result: Result = tagger(given)
        return result


def _open(name: str, device: torch.device) -> WhisperRecogniser | CtcRecogniser:
    """No code that is saved with it is run, and nothing is unpickled."""
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise OSError(f"Cannot open the speech model {name}: {str(error).splitlines()[0]}") from error
    is_whisper = config.model_type == "whisper"
    if not is_whisper and type(config) not in transformers.MODEL_FOR_CTC_MAPPING:
        raise ValueError(f"{name} is a {config.model_type} model. A speech model must be Whisper, or a CTC model.")
    with quiet_loading():
        model, report = (
            transformers.AutoModelForSpeechSeq2Seq if is_whisper else transformers.AutoModelForCTC
        ).from_pretrained(name, config=config, use_safetensors=True, dtype=torch.float32, output_loading_info=True)
    if missing := sorted(key for key in report["missing_keys"] if "masked_spec_embed" not in key):  # only training's
        raise ValueError(f"{name} was not trained to recognise speech: it lacks {missing[0]}.")
    features = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    return (WhisperRecogniser if is_whisper else CtcRecogniser)(model.to(device), features, tokenizer)
