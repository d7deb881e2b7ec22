"""A thin wrapper of ONNX Runtime's sessions, and the packing of the arrays that they take."""

import ctypes
import os
from collections.abc import Mapping
from pathlib import Path
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from hf_slu.core.text.arrays import Floats, Ints

_ONE_THREAD_FOR_EACH_CORE = 0  # as ONNX Runtime writes it
_LOG_ONLY_ERRORS = 3
_SLOW_OPTIMIZERS = ["SkipLayerNormFusion"]  # the fused operator is slower than those that it replaces

_open_sessions: WeakSet["Session"] = WeakSet()


class Session:
    """An ONNX graph on the CPU, which is called with named arrays and returns named arrays.

    Args:
        path: The graph's file.
        threads: The number of threads. The default is as in torch: OMP_NUM_THREADS, or one for each core.
    """

    def __init__(self, path: Path, threads: int | None = None) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its builds report their use to Microsoft otherwise
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or _default_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # an idle server uses no processor
        options.enable_mem_pattern = False  # it would keep a plan for every shape of batch
        options.log_severity_level = _LOG_ONLY_ERRORS
        # The Hub's cache holds links, which 1.24 refuses to follow. Earlier versions follow them, and lack this call.
        weights_path = path.with_name(f"{path.name}.data")
        if weights_path.is_symlink() and hasattr(options, "add_external_initializers_from_files_in_memory"):
            weights = np.memmap(weights_path, mode="r")
            options.add_external_initializers_from_files_in_memory([weights_path.name], [weights], [len(weights)])
        self.inference_session = onnxruntime.InferenceSession(
            path, options, ["CPUExecutionProvider"], disabled_optimizers=_SLOW_OPTIMIZERS
        )
        self.inputs = [node.name for node in self.inference_session.get_inputs()]
        self._outputs = [node.name for node in self.inference_session.get_outputs()]
        _open_sessions.add(self)

    def __call__(self, arrays: Mapping[str, Ints | Floats]) -> dict[str, Floats]:
        """Run the graph on those of the arrays that it takes."""
        results = self.inference_session.run(self._outputs, {name: arrays[name] for name in self.inputs})
        return dict(zip(self._outputs, results, strict=True))


def _default_threads() -> int:
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return int(setting) if setting.isdecimal() else _ONE_THREAD_FOR_EACH_CORE


def _never_close_sessions() -> None:
    """A forked child has none of a session's threads. It can do their work, but closing would wait for them forever."""
    for session in _open_sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session.inference_session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_never_close_sessions)


def packed(values: Ints, kept: NDArray[np.bool_], lengths: Ints) -> Ints:
    """Move the kept positions of each row of (batch, length) to its front. Zeros follow, in at least one column."""
    if kept.all():
        return values
    mask = np.arange(max(1, lengths.max())) < lengths[:, None]  # (batch, width)
    result = np.zeros(mask.shape, values.dtype)
    result[mask] = values[kept]
    return result
