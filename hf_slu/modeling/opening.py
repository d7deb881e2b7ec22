"""Opening a saved model as a Tagger. Unlike `pipeline()`, this lets a loading error speak for itself."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig

from hf_slu.modeling.models import MODEL_CLASSES
from hf_slu.modeling.tokenization import SluTokenizer
from hf_slu.modeling.torch_backend import TorchBackend
from hf_slu.tagging.tagger import Tagger


def open_model(name: str) -> tuple[Any, SluTokenizer]:
    """On the CPU. None of the code that is saved with the model is run."""
    if not Path(name, "config.json").is_file() and (Path(name).exists() or name.count("/") != 1 or name[0] in "./~"):
        raise FileNotFoundError(
            f"{name} is not a model: expected a folder with config.json, or a Hub id such as owner/name."
        )
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    except OSError as error:
        place = "" if Path(name).is_dir() else "There is no such folder, and on the Hub: "
        raise OSError(f"Cannot open the model {name}. {place}{str(error).splitlines()[0]}") from error
    if config.model_type not in MODEL_CLASSES:
        raise ValueError(f"{name} is a {config.model_type} model, and not one of {', '.join(MODEL_CLASSES)}.")
    model = MODEL_CLASSES[config.model_type].from_pretrained(name, config=config)
    try:
        return model, SluTokenizer.from_pretrained(name)
    except Exception as error:  # `tokenizers` raises plain exceptions
        raise OSError(f"The tokenizer of {name} is missing or damaged: {str(error).splitlines()[0]}") from error


def tagger_of(model: Any, tokenizer: SluTokenizer, **options: Any) -> Tagger:
    return Tagger(TorchBackend(model), tokenizer._preprocessor, None, **options)


def checked_device(name: Any) -> torch.device:
    """By default an accelerator, if there is one."""
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device="cpu" if name == -1 else name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"There is no device {name!r} here.") from error
