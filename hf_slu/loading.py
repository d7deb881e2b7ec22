"""`hf_slu.load`."""

import os
from typing import Any

from hf_slu.data.schema_file import schema_option
from hf_slu.tagging.tagger import Tagger


def load(model: str | os.PathLike[str], *, device: Any = None, **options: Any) -> Tagger:
    """A tagger with the inputs, options and results of `pipeline("slot-filling")`.

    Args:
        model: A folder or a Hub id. No code from there is run.
        device: Such as "cpu" or "cuda:0". By default an accelerator, if there is one.
        options: For every call that does not give its own. Here, `schema` may also be the path of a file.
    """
    from hf_slu.modeling.opening import checked_device, open_model, tagger_of

    device = checked_device(device)
    network, tokenizer = open_model(os.fspath(model))
    with schema_option(options.pop("schema", None)) as schema:
        return tagger_of(network.to(device), tokenizer, schema=schema, **options)
