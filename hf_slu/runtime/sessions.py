"""ONNX Runtime's sessions, and the padded arrays that they take."""

import ctypes
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from hf_slu.text.arrays import Floats, Ints

_OPEN: WeakSet["Session"] = WeakSet()


class Session:
    def __init__(self, path: Path, threads: int | None = None) -> None:
        """By default as many threads as torch would take: OMP_NUM_THREADS, or one for each core."""
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its builds report their use to Microsoft otherwise
        import onnxruntime

        options, wanted = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = threads or (int(wanted) if wanted.isdecimal() else 0)
        options.add_session_config_entry("session.force_spinning_stop", "1")  # an idle server uses no processor
        options.enable_mem_pattern = False  # it would keep a plan for every shape of batch
        options.log_severity_level = 3
        # The Hub's cache holds links, which 1.24 refuses to follow. Earlier versions follow them, and lack this call.
        data = path.with_name(f"{path.name}.data")
        if data.is_symlink() and hasattr(options, "add_external_initializers_from_files_in_memory"):
            weights = np.memmap(data, mode="r")
            options.add_external_initializers_from_files_in_memory([data.name], [weights], [len(weights)])
        slower = ["SkipLayerNormFusion"]  # than the operators that it replaces
        self._session = onnxruntime.InferenceSession(
            path, options, ["CPUExecutionProvider"], disabled_optimizers=slower
        )
        self.inputs = [one.name for one in self._session.get_inputs()]
        self._outputs = [one.name for one in self._session.get_outputs()]
        _OPEN.add(self)

    def __call__(self, given: Mapping[str, Any]) -> dict[str, Floats]:
        found = self._session.run(self._outputs, {name: given[name] for name in self.inputs})
        return dict(zip(self._outputs, found, strict=True))


def _never_close() -> None:
    """A forked child has none of a session's threads. It can do their work, but closing would wait for them forever."""
    for one in _OPEN:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(one._session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_never_close)


def packed(kept: NDArray[np.bool_], lengths: Ints, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
    """The kept positions of each row at its front, and zeros after them. There is at least one column."""
    if kept.all():
        return list(arrays)
    mask = np.arange(max(1, lengths.max())) < lengths[:, None]
    results = [np.zeros((*mask.shape, *array.shape[2:]), array.dtype) for array in arrays]
    for result, array in zip(results, arrays, strict=True):
        result[mask] = array[kept]
    return results
