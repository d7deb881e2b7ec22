"""`TrainingArguments`, with what the two papers and small corpora need."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import torch
from transformers import TrainingArguments

if TYPE_CHECKING:
    Schedule: TypeAlias = str | Callable[[float], float]
else:
    Schedule = str  # which is all that a flag can be

_SIGMOID_STEEPNESS = 10  # Bengio et al.'s k / (k + exp(i / k)) with k = e^5, over 10 k steps: it halves half-way


def _inverse_sigmoid(share_done: float, last: float) -> float:
    """Scaled to begin at 1 and to end at `last`."""
    at_start, now, at_end = (1 / (1 + math.exp(_SIGMOID_STEEPNESS * (share - 0.5))) for share in (0, share_done, 1))
    return last + (1 - last) * (now - at_end) / (at_start - at_end)


# The probability of the true label, from the share of training that is done and the probability at its end.
SAMPLING_SCHEDULES: dict[str, Callable[[float, float], float]] = {
    "constant": lambda share_done, last: last,
    "linear": lambda share_done, last: 1 - (1 - last) * share_done,
    "exponential": lambda share_done, last: last**share_done,  # Bengio et al.'s k^i
    "inverse_sigmoid": _inverse_sigmoid,
}
SAMPLING_SETTINGS = ["true_label_probability", "sampling_schedule", "own_label"]
OWN_LABELS = ("argmax", "sample")

_CHOICES = {
    "own_label": OWN_LABELS,
    "train_sampling_strategy": ("random", "sequential", "group_by_length", "batch_rebalance"),
}
_READ_BY_EXTENSION = ("slot_swap_probability", "swapped_words", "negations", "intent_tuning_epochs")
_PROBABILITIES = ("true_label_probability", "slot_swap_probability", "label_smoothing_factor")
_NON_NEGATIVE = (
    "max_grad_value",
    "l2_penalty",
    "miss_margin",
    "swapped_words",
    "made_up_rows",
    "intent_tuning_epochs",
    "lr_decay_epochs",
    "learning_rate",
    "encoder_learning_rate",
)
_LOWEST_TEMPERATURE = 0.001  # scores are divided by it
_MINIMUMS = {
    "per_device_train_batch_size": 1,
    "per_device_eval_batch_size": 1,
    "gradient_accumulation_steps": 1,
    "assumed_slot_temperature": _LOWEST_TEMPERATURE,
    "intent_tuning_temperature": _LOWEST_TEMPERATURE,
}


def setting(default: object, description: str, **metadata: object) -> Any:
    """A dataclass field that is also a flag of `hf-slu train`."""
    return field(default=default, metadata={"help": description, **metadata})


@dataclass
class SluTrainingArguments(TrainingArguments):
    """Every argument of `TrainingArguments`, and the ones below. `optim` also takes "adam".

    Args:
        true_label_probability: Scheduled sampling's P: how often the true previous label is fed.
        sampling_schedule: "constant", or how P falls from 1 to `true_label_probability`: "linear", "exponential" or
            "inverse_sigmoid" (Bengio et al. 2015). It may also be a function from the share of training done to P.
        own_label: Whether the model's own previous label is its "argmax" or a "sample".
        max_grad_value: Each gradient is clipped to plus or minus this; 0 for no clipping by value.
        l2_penalty: The weight of the sum of the squared weights in the loss.
        encoder_learning_rate: A pretrained encoder's learning rate, if it differs from `learning_rate`.
        lr_decay_epochs: Learning rates are multiplied by `lr_decay_factor` after every so many epochs.
        lr_decay_factor: See `lr_decay_epochs`.
        miss_margin: A softmax margin for `O` on the words of slots, which raises recall.
        min_steps: On small data, epochs are added to reach this many steps.
        max_epochs: The most epochs that `min_steps` may lead to.
        overwrite_output_dir: Whether a model or checkpoints in `output_dir` may be replaced.
        hub_private_repo: Whether a new Hub repository is private.
        card_examples: How many training sentences the model card may show.

    The assistant layer alone reads these:
        slot_swap_probability: How often slot-value substitution replaces a slot's value.
        swapped_words: With a frozen encoder, values are substituted in fixed copies of about this many words.
        made_up_rows: With commands, the number of augmented examples in each epoch.
        negations: Whether the model learns that a negated request has no intent.
        intent_tuning_epochs: The epochs for which a frozen encoder's top layers are first tuned on the intents.
        intent_tuning_temperature: What cosines are divided by in that tuning.
        calibrate: Whether the temperatures of scores are fitted on the validation data.
        assumed_slot_temperature: The temperature of slot scores where there is no such data.

    Example:
        args = hf_slu.SluTrainingArguments("out", sampling_schedule="linear", true_label_probability=0.5)
    """

    # Scheduled sampling.
    true_label_probability: float = setting(
        1.0, "Scheduled sampling's P: how often the true previous label is fed. A falling schedule ends at it."
    )
    sampling_schedule: Schedule = setting(
        "constant", "Whether P is constant, or how it falls from 1.", choices=list(SAMPLING_SCHEDULES)
    )
    own_label: str = setting("argmax", "How the model's own previous label is chosen.", choices=OWN_LABELS)

    # The loss and the optimiser.
    max_grad_value: float = setting(0.0, "Clip each gradient to plus or minus this; 0 for no clipping by value.")
    l2_penalty: float = setting(0.0, "Add this times the sum of the squared weights to the loss.")
    encoder_learning_rate: float | None = setting(None, "The pretrained encoder's own learning rate.")
    lr_decay_epochs: int = setting(0, "Multiply learning rates by lr_decay_factor after every so many epochs.")
    lr_decay_factor: float = setting(0.1, "See lr_decay_epochs.")
    miss_margin: float = setting(0.0, "Train as if O scored this much more on the words of slots, for better recall.")
    min_steps: int = setting(0, "On small data, add epochs (up to max_epochs) to reach this many steps.")
    max_epochs: int = setting(
        60, "The most epochs that min_steps may lead to. To set the epochs, use num_train_epochs."
    )

    # Saving.
    overwrite_output_dir: bool = setting(False, "Replace a model or checkpoints that are already in output_dir.")
    hub_private_repo: bool | None = setting(True, "Whether a new Hub repository is private. Default: true.")
    card_examples: int = setting(0, "How many training sentences the model card may show.")

    # The rest are read only by the assistant layer's `TrainerExtension`. First, augmentation.
    slot_swap_probability: float = setting(0.0, "How often a slot's value is replaced by another of its label.")
    swapped_words: int = setting(
        0, "With a frozen encoder: replace values in fixed copies of the data, of about this many words, encoded once."
    )
    made_up_rows: int = setting(
        400, "With commands: the augmented examples in each epoch. Large data gets half its own number."
    )

    # Intents.
    negations: bool | None = setting(
        None, "Teach that a negated request has no intent. By default, it is taught on all data but the public corpora."
    )
    intent_tuning_epochs: int = setting(
        0, "Before an encoder is frozen, tune its top layers on the intents for so many epochs."
    )
    intent_tuning_temperature: float = setting(0.05, "In tuning on the intents, what cosines are divided by.")

    # Calibration.
    calibrate: bool = setting(True, "Fit the temperatures of slot and intent scores on the validation data.")
    assumed_slot_temperature: float = setting(1.0, "The temperature of slot scores where none is fitted on data.")

    def __post_init__(self) -> None:
        if self.optim == "adam":  # type: ignore[has-type]
            self.optim = "adamw_torch_fused"  # which is Adam while weight_decay is 0
        self._check_ranges()
        self._check_schedule()
        if not torch.accelerator.is_available():
            self.use_cpu = True  # or several CPU processes each believe that they are alone, and bf16 is refused
            self.dataloader_pin_memory = False
        super().__post_init__()

    @classmethod
    def of(cls, args: TrainingArguments | None) -> Self:
        """The same object if it is of this class, and otherwise one with its values."""
        if isinstance(args, cls):
            return args
        if args is None:
            return cls()
        return cls(**{argument.name: getattr(args, argument.name) for argument in fields(args) if argument.init})

    @property
    def hides_progress(self) -> bool:
        return bool(self.disable_tqdm) or self.process_index != 0

    @property
    def seed_of_data(self) -> int:
        """The seed of splitting, shuffling and augmentation."""
        seed: int = self.seed if self.data_seed is None else self.data_seed
        return seed

    def true_label_probability_at(self, step: int, max_steps: int) -> float:
        """Liu and Lane's P_i. It follows from the step alone, so a resumed run picks it up."""
        share_done = min(1.0, step / max(1, max_steps - 1))
        if isinstance(self.sampling_schedule, str):
            return SAMPLING_SCHEDULES[self.sampling_schedule](share_done, self.true_label_probability)
        probability = float(self.sampling_schedule(share_done))
        if not 0 <= probability <= 1:
            raise ValueError(f"sampling_schedule must return a probability; got {probability} for {share_done}.")
        return probability

    def unused_sampling_setting(self, feeds_labels: bool) -> str | None:
        """A message, if a setting of scheduled sampling has no effect on a model with or without label feedback."""
        changed = [name for name in SAMPLING_SETTINGS if getattr(self, name) != getattr(SluTrainingArguments, name)]
        if changed and not feeds_labels:
            return f"--{changed[0]} has no effect on a model without label feedback."
        if callable(self.sampling_schedule) and "true_label_probability" in changed:
            return "true_label_probability has no effect beside a function's schedule."
        if changed == ["own_label"]:
            return "--own_label has no effect while --true_label_probability is 1."
        return None

    def check_that_schedule_falls(self) -> None:
        """Or a run that asked for scheduled sampling would be trained on the true labels alone."""
        schedule = self.sampling_schedule
        if not callable(schedule) and schedule != "constant" and self.true_label_probability == 1:
            raise ValueError(f"The {schedule} sampling_schedule ends at true_label_probability, so set that below 1.")

    def extension_settings(self) -> list[str]:
        """The names of those settings in use that only the assistant layer reads."""
        return [name for name in _READ_BY_EXTENSION if getattr(self, name)]

    def to_dict(self) -> dict[str, Any]:
        """As in transformers, whose loggers write it as JSON. A function stands there by its name."""
        values: dict[str, Any] = super().to_dict()
        if callable(self.sampling_schedule):
            values["sampling_schedule"] = getattr(self.sampling_schedule, "__name__", "function").strip("<>")
        return values

    def _check_schedule(self) -> None:
        schedule = self.sampling_schedule
        if not callable(schedule) and schedule not in SAMPLING_SCHEDULES:
            raise ValueError(
                f"sampling_schedule must be {', '.join(SAMPLING_SCHEDULES)} or a function; got {schedule!r}."
            )
        if schedule == "exponential" and self.true_label_probability == 0:
            raise ValueError("An exponential schedule never reaches 0, so true_label_probability must be above it.")

    def _check_ranges(self) -> None:
        for name in _PROBABILITIES:
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must be from 0 to 1; got {getattr(self, name)}.")
        for name in _NON_NEGATIVE:
            if (getattr(self, name) or 0) < 0:
                raise ValueError(f"{name} must not be negative; got {getattr(self, name)}.")
        for name, minimum in _MINIMUMS.items():
            if getattr(self, name) < minimum:
                raise ValueError(f"{name} must be at least {minimum}; got {getattr(self, name)}.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be {' or '.join(choices)}; got {getattr(self, name)!r}.")
