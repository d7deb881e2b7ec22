"""The stage that tunes a sentence encoder before it is frozen: its top layers learn to keep the intents apart.

Each sentence is drawn toward a learned point for its intent and away from the others'. That is contrastive tuning, as
in SetFit, at a cost linear in the sentences and not in their pairs. The lower layers read each sentence only once.
In a sentence with several commands, each is drawn to its own point, or the layers would spread one intent over all.
"""

import json
import logging
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize
from transformers import PreTrainedModel, get_linear_schedule_with_warmup
from transformers.utils import cached_file

from hf_slu.assistant.augmentation.command_labels import WordCommand, word_commands
from hf_slu.assistant.intents.command_spans import DO
from hf_slu.assistant.intents.fitting import balanced_order
from hf_slu.assistant.training.augmented_examples import command_sample
from hf_slu.assistant.training.batches import Collate, collating_for
from hf_slu.assistant.training.intent_fitting import name_examples
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.models.base import SluModel
from hf_slu.core.tagging.inputs import length_batches
from hf_slu.core.text.progress import progress
from hf_slu.core.tokenization import SluTokenizer
from hf_slu.core.training.arguments import SluTrainingArguments
from hf_slu.core.training.batch_parts import Batch
from hf_slu.core.training.examples import Examples

logger = logging.getLogger(__name__)
_TOP_SHARE = 1 / 4  # of the layers; the others keep what they know of words, which the slots need
_LEARNING_RATE = 3e-4
_BATCH_SIZE = 32
_BATCH_TOKENS = 1024  # which makes the batches of long sentences smaller, and bounds the memory of a step
_WARMUP_STEPS = 10
# The top layers' inputs are kept in memory, which these bound.
_MOST_SENTENCES = 2000
_MOST_WORDS = 64
_LENGTH_JITTER = 2  # tokens; without it, a batch would hold one template's sentences


class Target(NamedTuple):
    """A sentence or a command, which is drawn toward its intent's point."""

    row: int  # in the batch
    token_mask: Tensor
    intent: str


class _LayerCall(NamedTuple):
    arguments: tuple[object, ...]  # those after the hidden states
    keywords: dict[str, object]


class _TuningBatch(NamedTuple):
    lower_states: Tensor  # (sentences, tokens, width): what the encoder gave the first of the top layers
    layer_calls: list[_LayerCall]  # what else it gave each of them
    rows: Tensor  # (targets,)
    token_shares: Tensor  # (targets, 1, tokens): of each token in a target's mean
    intents: Tensor  # (targets,)

    def vectors(self, states: Tensor) -> Tensor:
        """(targets, width), from the last layer's states."""
        return normalize((self.token_shares @ states[self.rows])[:, 0])


def has_frozen_encoder(model: SluModel) -> bool:
    pretrained = list(model.pretrained_parameters())
    return bool(pretrained) and not any(weight.requires_grad for weight in pretrained)


def tune_encoder(model: SluModel, tokenizer: SluTokenizer, examples: Examples, args: SluTrainingArguments) -> None:
    """Tune the top layers of the model's frozen `encoder` on the examples' intents, and freeze them again."""
    logger.info("Tuning the encoder on the intents.")
    top_layers = _top_layers(model.encoder)
    utterances = _tuning_utterances(examples, model.config.commands) + name_examples(model.config.intents)
    epochs = args.intent_tuning_epochs
    sharpness = 1 / args.intent_tuning_temperature
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(args.seed)
        batches, intent_sums = _read_lower_layers(model, top_layers, collating_for(model, tokenizer), utterances)
        intent_points = nn.Parameter(normalize(intent_sums))
        top_layers.requires_grad_().train()
        optimizer = torch.optim.AdamW([*top_layers.parameters(), intent_points], _LEARNING_RATE, fused=True)
        schedule = get_linear_schedule_with_warmup(optimizer, _WARMUP_STEPS, epochs * len(batches))
        order = torch.cat([torch.randperm(len(batches)) for _ in range(epochs)])
        for index in progress(order.tolist(), "Tuning the encoder", "step"):
            batch = batches[index]
            logits = sharpness * batch.vectors(_run_layers(top_layers, batch)) @ normalize(intent_points).T
            cross_entropy(logits, batch.intents).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    top_layers.requires_grad_(False).eval()


def _top_layers(encoder: PreTrainedModel) -> nn.ModuleList:
    depth = encoder.config.num_hidden_layers
    for module in encoder.modules():
        if isinstance(module, nn.ModuleList) and len(module) == depth:
            return module[-math.ceil(depth * _TOP_SHARE) :]
    raise ValueError("This encoder has no stack of layers to tune. Pass --intent_tuning_epochs 0.")


def _tuning_utterances(examples: Examples, has_commands: bool) -> list[Utterance]:
    """The user's, with every intent alike in number, and up to half as many augmented ones with several commands."""
    usable = [row for row in examples.utterances if row.intent is not None and len(row.tokens) <= _MOST_WORDS]
    if not has_commands:
        usable = [row for row in usable if len(row.commands or ()) < 2]
    chosen = [usable[index] for index in balanced_order([row.intent for row in usable])[:_MOST_SENTENCES]]
    joined = [example for example in command_sample(examples) if len(_meant_commands(example)) > 1]
    return chosen + joined[: len(chosen) // 2]


@torch.no_grad()
def _read_lower_layers(
    model: SluModel, top_layers: nn.ModuleList, collate: Collate, utterances: list[Utterance]
) -> tuple[list[_TuningBatch], Tensor]:
    """Batches of like length, and for each intent the sum of its targets' vectors."""
    config = model.config
    batches: list[_TuningBatch] = []
    intent_sums = torch.zeros(len(config.intents), model.encoder.config.hidden_size, device=model.device)

    layer_inputs: list[tuple[Any, _LayerCall]] = []  # of the batch that is being read

    def record_call(layer: nn.Module, arguments: tuple[object, ...], keywords: dict[str, object]) -> None:
        layer_inputs.append((arguments[0], _LayerCall(arguments[1:], keywords)))

    lengths = collate(utterances)["attention_mask"].sum(1).cpu() + _LENGTH_JITTER * torch.rand(len(utterances))
    with ExitStack() as hooks:
        for layer in top_layers:
            hooks.enter_context(layer.register_forward_pre_hook(record_call, with_kwargs=True))
        # The longest come first, so that each batch can use the memory that the one before it has freed.
        longest_first = list(length_batches(lengths.tolist(), _BATCH_SIZE, most_words=_BATCH_TOKENS))[::-1]
        for indices in progress(longest_first, "Reading the sentences", "batch"):
            chosen = [utterances[index] for index in indices]
            inputs = collate(chosen)
            input_ids = inputs["input_ids"][:, : config.window_size]
            rows, token_masks, intents = zip(*tuning_targets(chosen, inputs, config.num_suffix_tokens), strict=True)
            masks = torch.stack(token_masks)[:, None, : config.window_size]
            attention_mask = inputs["attention_mask"][:, : config.window_size]
            layer_inputs.clear()
            states = model.encoder(input_ids=input_ids, attention_mask=attention_mask)[0]
            batch = _TuningBatch(
                lower_states=layer_inputs[0][0],
                layer_calls=[call for _, call in layer_inputs],
                rows=input_ids.new_tensor(rows),
                token_shares=masks / masks.sum(2, keepdim=True).clamp_min(1),
                intents=input_ids.new_tensor([config.intents.index(intent) for intent in intents]),
            )
            batches.append(batch)
            intent_sums.index_add_(0, batch.intents, batch.vectors(states))
    return batches, intent_sums


def tuning_targets(utterances: Sequence[Utterance], inputs: Batch, num_suffix_tokens: int) -> Iterator[Target]:
    """Each sentence with all its tokens, or if it has several commands, each of those with the tokens of its words."""
    mask = inputs["attention_mask"]
    is_before_suffix = mask.cumsum(1) <= mask.sum(1, keepdim=True) - num_suffix_tokens
    word_of_token = inputs["word_starts"].cumsum(1).where(is_before_suffix, 0) - 1  # -1 for a special token
    for row, utterance in enumerate(utterances):
        if len(utterance.commands or ()) < 2:
            yield Target(row, mask[row], str(utterance.intent))
            continue
        for command in _meant_commands(utterance):
            is_inside = (command.start <= word_of_token[row]) & (word_of_token[row] < command.end)
            yield Target(row, mask[row].where(is_inside, 0), str(command.intent))


def _meant_commands(utterance: Utterance) -> list[WordCommand]:
    commands = word_commands(utterance, range(len(utterance.tokens)))
    return [command for command in commands if command.kind == DO and command.intent]


def _run_layers(top_layers: nn.ModuleList, batch: _TuningBatch) -> Tensor:
    states: Any = batch.lower_states
    for layer, call in zip(top_layers, batch.layer_calls, strict=True):
        output = layer(states, *call.arguments, **call.keywords)
        states = output[0] if isinstance(output, tuple) else output
    return states


def warn_of_unused_settings(encoder: str) -> None:
    """A sentence's vector is here the mean of its own tokens, however the encoder's makers take it."""
    unused = [f"{mode} pooling" for mode in _pooling_modes(encoder) if "mean" not in mode.split("_")]
    if prompts := _prompts(encoder):
        unused.append(f"the prompt {prompts[0]!r:.60}")
    if unused:
        logger.warning(
            f"{encoder} is made for {' and '.join(unused)}. Intents here use the mean of a text's tokens, with no "
            "prompt, so compare its scores with those of the recipe's own encoder."
        )


def _pooling_modes(encoder: str) -> list[str]:
    """sentence-transformers writes them as a switch for each, or as one name."""
    settings = _encoder_file(encoder, "1_Pooling/config.json")
    modes = [name.removeprefix("pooling_mode_") for name in settings if "pooling_mode_" in name and settings[name]]
    if "pooling_mode" in settings:
        modes.append(str(settings["pooling_mode"]))
    return modes


def _prompts(encoder: str) -> list[str]:
    declared = _encoder_file(encoder, "config_sentence_transformers.json").get("prompts")
    prompts = [prompt for prompt in declared.values() if prompt] if isinstance(declared, dict) else []
    if re.search(r"\be5\b", Path(encoder).name, re.IGNORECASE):  # only its card says so
        prompts.append("query: ")
    return prompts


def _encoder_file(encoder: str, name: str) -> dict[str, object]:
    try:
        return dict(json.loads(Path(cached_file(encoder, name)).read_bytes()))
    except (OSError, TypeError, ValueError):  # most encoders have no such file
        return {}
