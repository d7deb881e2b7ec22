"""Runs each release's code as far as its first checkpoint. The argument maps each one's folder to its runs' flags."""

import contextlib
import json
import multiprocessing
import os
import sys

os.environ["HF_SLU_CRF_BACKEND"] = "torch"
sys.modules["numba"] = None  # or each release would compile its kernels

import datasets  # noqa: E402, F401 (the slow imports are done once, before forking)
from transformers import Trainer, TrainerCallback  # noqa: E402, F401


class CheckpointWrittenError(Exception):
    pass


class StopAtCheckpoint(TrainerCallback):
    def on_save(self, *args, **kwargs):
        raise CheckpointWrittenError


def train_as_released(code_folder, runs):
    sys.path.insert(0, code_folder)
    import hf_slu

    assert hf_slu.__file__.startswith(code_folder)
    for flags in runs:
        with contextlib.suppress(CheckpointWrittenError):
            hf_slu.train(callbacks=[StopAtCheckpoint()], **flags)


if __name__ == "__main__":
    for job in json.loads(sys.argv[1]).items():
        process = multiprocessing.get_context("fork").Process(target=train_as_released, args=job)
        process.start()
        process.join()
        assert process.exitcode == 0
