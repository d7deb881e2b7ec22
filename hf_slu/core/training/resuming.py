"""How `SluTrainer` resumes, and writes and removes checkpoints, touching none but its own."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from transformers import Trainer

from hf_slu.core.training import checkpoint_files

logger = logging.getLogger(__name__)


class Resuming(Trainer):
    _fingerprint: str  # of the training data

    def _prepare_output_dir(self, resume: str | bool | None, settings: dict[str, Any]) -> Path | None:
        """The checkpoint to go on from, which must have been trained with these settings."""
        folder, overwrite = self.args.output_dir, self.args.overwrite_output_dir
        resume = checkpoint_files.resume_request(resume, folder)
        checkpoint_files.check_output_dir(folder, overwrite, resume)
        checkpoint = checkpoint_files.chosen_checkpoint(resume, folder)
        if checkpoint is not None:
            checkpoint_files.check_resumable(checkpoint, self._fingerprint, settings)
            logger.info(f"Resuming from {checkpoint}.")
        elif resume:
            logger.warning(f"{folder} has no whole checkpoint, so training starts from the beginning.")
        self.accelerator.wait_for_everyone()
        if self.args.should_save:
            checkpoint_files.clear_checkpoints(folder, whole_too=overwrite and checkpoint is None)
        return checkpoint

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        path = Path(self._get_output_dir(trial), f"checkpoint-{self.state.global_step}")
        writing = checkpoint_files.writing(path, self._fingerprint) if self.args.should_save else nullcontext()
        with self._pruning(trial, keep_last=True), writing:
            super()._save_checkpoint(model, trial)

    def _finalize_training(self, trial: Any, *args: Any, **kwargs: Any) -> Any:
        with self._pruning(trial, keep_last=self.state.best_model_checkpoint is None):
            return super()._finalize_training(trial, *args, **kwargs)

    @contextmanager
    def _pruning(self, trial: Any, keep_last: bool) -> Iterator[None]:
        """Apply `save_total_limit` after a method of the Trainer, in place of its own way of doing so."""
        limit, self.args.save_total_limit = self.args.save_total_limit, None
        try:
            yield
        finally:
            self.args.save_total_limit = limit
        if self.args.should_save and (limit or 0) > 0:
            best = self.state.best_model_checkpoint
            checkpoint_files.prune_checkpoints(self._get_output_dir(trial), self._fingerprint, limit, best, keep_last)

    def _run_epoch(self, *args: Any, **kwargs: Any) -> None:
        if self.state.global_step < self.state.max_steps:  # resumed at `max_steps`, the stock loop would take one more
            super()._run_epoch(*args, **kwargs)

    def _save_rng_state(self, output_dir: str) -> None:
        """See `SeedEachStep`."""

    def _load_rng_state(self, checkpoint: str | None) -> None:
        """See `SeedEachStep`."""
