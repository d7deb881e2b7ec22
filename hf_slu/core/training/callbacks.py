"""What `SluTrainer` does around each step: seeding, gradient rules, progress, and stopping on Ctrl-C."""

import math
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from tqdm.auto import tqdm
from transformers import ProgressCallback, TrainerCallback

_MOST_EPOCH_LINES = 20
_SHOWN = ("loss", "true_label_probability", "slot_f1", "tag_accuracy", "intent_accuracy", "sentence_accuracy")


class SeedEachStep(TrainerCallback):
    """Dropout and sampling coins follow from the seed, the step and the process, and so need no saved state."""

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        seed = hash((args.seed, state.global_step, args.process_index)) % 2**63
        if args.device.type == "cpu":
            torch.default_generator.manual_seed(seed)  # `torch.manual_seed` also visits every other backend
        else:
            torch.manual_seed(seed)


class ShapeGradients(TrainerCallback):
    """Liu and Lane's L2 penalty and clipping by value, on the gradient of a whole step."""

    def on_pre_optimizer_step(self, args: Any, state: Any, control: Any, optimizer: Any, **kwargs: Any) -> None:
        weights = [weight for group in optimizer.param_groups for weight in group["params"] if weight.grad is not None]
        if args.l2_penalty:
            for weight in weights:
                weight.grad.add_(weight.detach(), alpha=2 * args.l2_penalty)
        if args.max_grad_value:
            torch.nn.utils.clip_grad_value_(weights, args.max_grad_value)


class Progress(ProgressCallback):
    """A bar and one short line for each log, on standard error."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.is_world_process_zero:
            hidden = args.disable_tqdm or None  # None hides it where standard error is no terminal
            self.training_bar = tqdm(total=state.max_steps, unit="step", dynamic_ncols=True, disable=hidden)
        self.current_step = 0

    def on_prediction_step(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if not args.disable_tqdm and sys.stderr.isatty():
            super().on_prediction_step(args, state, control, **kwargs)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        shown = [f"{key} {logs[key]:.4f}" for name in _SHOWN for key in (name, f"eval_{name}") if key in logs]
        is_routine = args.logging_strategy == "epoch" and "loss" in logs and args.eval_strategy == "no"
        if is_routine and round(state.epoch) % math.ceil(state.num_train_epochs / _MOST_EPOCH_LINES):
            return  # a small file takes a hundred short epochs
        if state.is_world_process_zero and shown:
            epoch = f"epoch {state.epoch or 0:5.4g}" + f" of {state.num_train_epochs}" * bool(state.num_train_epochs)
            tqdm.write("  ".join([epoch, *shown]), file=sys.stderr)


class StopOnInterrupt(TrainerCallback):
    """The first Ctrl-C ends the step, saves a checkpoint and raises `KeyboardInterrupt`. A second one does not wait."""

    def __init__(self) -> None:
        self._signalled = self._stopping = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        self._signalled = self._stopping = False
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = signal.signal(signal.SIGINT, self._on_signal)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)

    def _on_signal(self, number: int, frame: object) -> None:
        # A launcher passes on the Ctrl-C that its workers have already had from the terminal.
        if self._signalled and not torch.distributed.is_initialized():
            raise KeyboardInterrupt
        self._signalled = True

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._stopping = self._signalled
        if args.world_size > 1:
            votes = torch.tensor(int(self._signalled), device=args.device)
            torch.distributed.all_reduce(votes)
            self._stopping = bool(votes)
        # After an epoch's last step its evaluation comes first, or the resumed run would miss it.
        control.should_save |= self._stopping and state.epoch % 1 != 0 and not control.should_training_stop

    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        control.should_save |= self._stopping

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self._stopping:
            raise KeyboardInterrupt(
                f"Stopped at step {state.global_step} of {state.max_steps}, with a checkpoint in {args.output_dir}. "
                "To go on, run the same command with --resume_from_checkpoint."
            )
