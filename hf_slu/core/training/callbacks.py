"""What `SluTrainer` does around each step: seeding, gradient rules, progress, and stopping on Ctrl-C."""

import math
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.optim import Optimizer
from tqdm.auto import tqdm
from transformers import ProgressCallback, TrainerCallback, TrainerControl, TrainerState

from hf_slu.core.training.arguments import SluTrainingArguments as Arguments

_MOST_EPOCH_LINES = 20  # a small file takes a hundred short epochs
_SHOWN = ("loss", "true_label_probability", "slot_f1", "tag_accuracy", "intent_accuracy", "sentence_accuracy")


class SeedEachStep(TrainerCallback):
    """Dropout and sampling coins follow from the seed, the step and the process, and so need no saved state."""

    def on_step_begin(self, args: Arguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        seed = hash((args.seed, state.global_step, args.process_index)) % 2**63
        if args.device.type == "cpu":
            torch.default_generator.manual_seed(seed)  # `torch.manual_seed` also visits every other backend
        else:
            torch.manual_seed(seed)


class ShapeGradients(TrainerCallback):
    """Liu and Lane's L2 penalty and clipping by value, on the gradient of a whole step."""

    def on_pre_optimizer_step(
        self, args: Arguments, state: TrainerState, control: TrainerControl, optimizer: Optimizer, **_: object
    ) -> None:
        weights = [weight for group in optimizer.param_groups for weight in group["params"] if weight.grad is not None]
        if args.l2_penalty:
            for weight in weights:
                weight.grad.add_(weight.detach(), alpha=2 * args.l2_penalty)
        if args.max_grad_value:
            torch.nn.utils.clip_grad_value_(weights, args.max_grad_value)


class Progress(ProgressCallback):
    """A bar and one short line for each log, on standard error."""

    def on_train_begin(self, args: Arguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if state.is_world_process_zero:
            is_hidden = args.disable_tqdm or None  # None hides it where standard error is no terminal
            self.training_bar = tqdm(
                desc="Training", total=state.max_steps, unit="step", dynamic_ncols=True, disable=is_hidden
            )
        self.current_step = 0

    def close(self) -> None:
        """End the bar's line, which the stock callback leaves open when a run is stopped or fails."""
        if self.training_bar is not None:
            self.training_bar.close()
            self.training_bar = None

    def on_prediction_step(
        self, args: Arguments, state: TrainerState, control: TrainerControl, **kwargs: object
    ) -> None:
        if not args.disable_tqdm and sys.stderr.isatty():
            super().on_prediction_step(args, state, control, **kwargs)

    def on_log(
        self, args: Arguments, state: TrainerState, control: TrainerControl, logs: dict[str, float], **_: object
    ) -> None:
        figures = [f"{key} {logs[key]:.4f}" for name in _SHOWN for key in (name, f"eval_{name}") if key in logs]
        if not figures or not state.is_world_process_zero:
            return
        if state.num_train_epochs == sys.maxsize:  # how the Trainer marks a stream
            tqdm.write("  ".join([f"step {state.global_step} of {state.max_steps}", *figures]), file=sys.stderr)
            return
        is_routine = args.logging_strategy == "epoch" and "loss" in logs and args.eval_strategy == "no"
        epochs_per_line = math.ceil(state.num_train_epochs / _MOST_EPOCH_LINES)
        if is_routine and round(state.epoch) % epochs_per_line:
            return
        epoch = f"epoch {round(state.epoch or 0, 2):5g}"
        if state.num_train_epochs:
            epoch += f" of {state.num_train_epochs}"
        tqdm.write("  ".join([epoch, *figures]), file=sys.stderr)


class StopOnInterrupt(TrainerCallback):
    """The first Ctrl-C ends the step, saves a checkpoint and raises `KeyboardInterrupt`. A second one does not wait."""

    def __init__(self) -> None:
        self._was_signalled = False  # this process
        self._is_stopping = False  # all processes, which agree on it after each step

    @contextmanager
    def listening(self) -> Iterator[None]:
        self._was_signalled = self._is_stopping = False
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous_handler = signal.signal(signal.SIGINT, self._on_signal)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous_handler)

    def _on_signal(self, number: int, frame: object) -> None:
        # A launcher passes on the Ctrl-C that its workers have already had from the terminal.
        if self._was_signalled and not torch.distributed.is_initialized():
            raise KeyboardInterrupt
        self._was_signalled = True

    def on_step_end(self, args: Arguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        self._is_stopping = self._was_signalled
        if args.world_size > 1:
            votes = torch.tensor(int(self._was_signalled), device=args.device)
            torch.distributed.all_reduce(votes)
            self._is_stopping = bool(votes)
        # After an epoch's last step its evaluation comes first, or the resumed run would miss it.
        epoch_ends = state.epoch % 1 == 0 or control.should_training_stop
        if self._is_stopping and not epoch_ends:
            control.should_save = True

    def on_epoch_end(self, args: Arguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if self._is_stopping:
            control.should_save = True

    def on_save(self, args: Arguments, state: TrainerState, control: TrainerControl, **_: object) -> None:
        if self._is_stopping:
            raise KeyboardInterrupt(
                f"Stopped at step {state.global_step} of {state.max_steps}, with a checkpoint in {args.output_dir}. "
                "To resume, run the same command with --resume_from_checkpoint."
            )
