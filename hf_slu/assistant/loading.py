"""`hf_slu.load`: it opens a trained model with torch, or an export with ONNX Runtime, as one kind of tagger."""

import os
from importlib.util import find_spec
from typing import Any

from hf_slu.assistant.data.schemas.schema_file import schema_option
from hf_slu.assistant.runtime.export_folder import find_export
from hf_slu.assistant.tagging.assistant_backend import AssistantBackend
from hf_slu.assistant.tagging.assistant_tagger import AssistantTagger
from hf_slu.assistant.values.schema_preprocessor import SchemaPreprocessor, schema_preprocessor


def load(model: str | os.PathLike[str], *, device: Any = None, **options: Any) -> AssistantTagger:
    """A tagger with the inputs, options and results of `pipeline("slot-filling")`.

    Args:
        model: The folder or Hub id of a trained or exported model. No code from there is run.
        device: Such as "cpu" or "cuda:0". By default an accelerator, if there is one. An export runs on the CPU.
        options: For every call that does not give its own. Here, `schema` may also be the path of a file.

    Example:
        nlu = hf_slu.load("out")
        for slot in nlu("flights from boston to denver")["slots"]:
            print(slot["label"], slot["value"], slot["score"])
    """
    backend, preprocessor = _open(os.fspath(model), device)
    with schema_option(options.pop("schema", None)) as schema:
        return AssistantTagger(backend, preprocessor, None, schema=schema, **options)


def _open(name: str, device: Any) -> tuple[AssistantBackend, SchemaPreprocessor]:
    if (folder := find_export(name)) is not None:
        from hf_slu.assistant.runtime.onnx_backend import open_export

        if str(device) not in ("None", "cpu", "-1"):
            raise ValueError(f"An export runs on the CPU, and not on {device!r}.")
        return open_export(folder)
    if find_spec("hf_slu.training") is None:
        raise FileNotFoundError(f"{name} is not an export, and this copy of hf-slu runs nothing else.")
    from hf_slu.assistant.modeling.assistant_torch_backend import AssistantTorchBackend
    from hf_slu.core.saving.opening import checked_device, open_model

    device = checked_device(device)
    network, tokenizer = open_model(name)
    return AssistantTorchBackend(network.to(device)), schema_preprocessor(tokenizer.preprocessor)
