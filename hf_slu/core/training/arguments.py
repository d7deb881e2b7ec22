"""`TrainingArguments`, with what the two papers and small corpora need."""

from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import TrainingArguments

SAMPLING_SCHEDULES = ("constant", "linear")
OWN_LABELS = ("argmax", "sample")


def setting(default: Any, description: str, **metadata: Any) -> Any:
    return field(default=default, metadata={"help": description, **metadata})


@dataclass
class SluTrainingArguments(TrainingArguments):
    """Every argument of `TrainingArguments`, and the ones below. `optim` also takes "adam"."""

    true_label_probability: float = setting(
        1.0, "Scheduled sampling's P: how often the true previous label is fed. A linear schedule ends at it."
    )
    sampling_schedule: str = setting("constant", "Whether P is constant, or falls from 1.", choices=SAMPLING_SCHEDULES)
    own_label: str = setting("argmax", "How the model's own previous label is chosen.", choices=OWN_LABELS)
    max_grad_value: float = setting(0.0, "Clip each gradient to plus or minus this; 0 for no clipping by value.")
    l2_penalty: float = setting(0.0, "Add this times the sum of the squared weights to the loss.")
    encoder_learning_rate: float | None = setting(None, "The pretrained encoder's own learning rate.")
    lr_decay_epochs: int = setting(0, "Multiply learning rates by lr_decay_factor after every so many epochs.")
    lr_decay_factor: float = setting(0.1, "See lr_decay_epochs.")
    slot_swap_probability: float = setting(
        0.0, "How often a slot's value is swapped for another from the training data."
    )
    swapped_words: int = setting(
        0, "With a frozen encoder: swap in a few fixed copies of the data, of about this many words, encoded once."
    )
    made_up_rows: int = setting(
        400, "With commands: the joined, negated and corrected rows in each epoch. Large data gets half its own number."
    )
    negations: bool | None = setting(
        None, "Teach that a negated request has no intent. By default, it is taught on all data but the public corpora."
    )
    intent_tuning_epochs: int = setting(
        0, "Before an encoder is frozen, tune its top layers on the intents for so many epochs."
    )
    miss_margin: float = setting(0.0, "Train as if O scored this much more on the words of slots, for better recall.")
    min_steps: int = setting(0, "On small data, add epochs (up to max_epochs) to reach this many steps.")
    max_epochs: int = setting(
        60, "The most epochs that min_steps may lead to. To set the epochs, use num_train_epochs."
    )
    calibrate: bool = setting(True, "Fit the temperatures of slot and intent scores on the validation data.")
    assumed_slot_temperature: float = setting(1.0, "The temperature of slot scores where none is fitted on data.")
    overwrite_output_dir: bool = setting(False, "Replace a model or checkpoints that are already in output_dir.")
    hub_private_repo: bool | None = setting(True, "Whether a new Hub repository is private. Default: true.")
    card_examples: int = setting(0, "How many training sentences the model card may show.")
    intent_tuning_temperature: float = setting(0.05, "In tuning on the intents, what cosines are divided by.")

    def __post_init__(self) -> None:
        if self.optim == "adam":  # type: ignore[has-type]
            self.optim = "adamw_torch_fused"  # which is Adam while weight_decay is 0
        for name in ("true_label_probability", "slot_swap_probability", "label_smoothing_factor"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must be from 0 to 1; got {getattr(self, name)}.")
        for name in (
            "max_grad_value",
            "l2_penalty",
            "miss_margin",
            "swapped_words",
            "made_up_rows",
            "intent_tuning_epochs",
            "lr_decay_epochs",
            "learning_rate",
            "encoder_learning_rate",
        ):
            if (getattr(self, name) or 0) < 0:
                raise ValueError(f"{name} must not be negative; got {getattr(self, name)}.")
        for name in ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1; got {getattr(self, name)}.")
        for name in ("assumed_slot_temperature", "intent_tuning_temperature"):
            if getattr(self, name) < 1e-3:
                raise ValueError(f"{name} must be at least 0.001; got {getattr(self, name)}.")
        for name, choices in (("sampling_schedule", SAMPLING_SCHEDULES), ("own_label", OWN_LABELS)):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be {' or '.join(choices)}; got {getattr(self, name)!r}.")
        if not torch.accelerator.is_available():
            # Without this, several CPU processes each believe that they are alone, and bf16 is refused.
            self.use_cpu, self.dataloader_pin_memory = True, False
        super().__post_init__()

    def true_label_probability_at(self, step: int, max_steps: int) -> float:
        """Liu and Lane's P_i. It follows from the step alone, so a resumed run picks it up."""
        if self.sampling_schedule == "constant":
            return self.true_label_probability
        return 1 - (1 - self.true_label_probability) * min(1, step / max(1, max_steps - 1))
