"""Light tuning of a sentence encoder, before it is frozen: its top layers learn to keep the intents apart.

Each sentence is drawn toward a learned point for its intent and away from the others'. That is contrastive tuning, as
in SetFit, at a cost linear in the sentences and not in their pairs. The lower layers read each sentence only once.
In a sentence with several commands, each is drawn to its own point, or the layers would spread one intent over all.
"""

import json
import logging
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import get_linear_schedule_with_warmup
from transformers.utils import cached_file

from hf_slu.assistant.augmentation.command_labels import word_commands
from hf_slu.assistant.intents.command_spans import DO
from hf_slu.assistant.intents.fitting import balanced_order
from hf_slu.assistant.training.kernel_rows import Collate, name_examples
from hf_slu.core.data.utterance import Utterance
from hf_slu.core.models.bert_lstm_crf import BertLstmCrfForTokenClassification
from hf_slu.core.training.arguments import SluTrainingArguments
from hf_slu.core.training.examples import Examples

logger = logging.getLogger(__name__)
_TOP_SHARE = 1 / 4  # of the layers
_LEARNING_RATE = 3e-4
_BATCH_SIZE = 32
_WARMUP_STEPS = 10
_MOST_SENTENCES = 2000
_LONGEST = 64  # words


class _Batch(NamedTuple):
    calls: list[tuple[tuple[Any, ...], dict[str, Any]]]  # what the encoder gave each top layer
    rows: Tensor  # of each sentence or command, in the batch
    shares: Tensor  # (sentences or commands, 1, tokens): of each token in their means
    intents: Tensor

    def vectors(self, states: Tensor) -> Tensor:
        return nn.functional.normalize((self.shares @ states[self.rows])[:, 0])


def warn_of_unused_settings(encoder: str) -> None:
    """A sentence's vector is here the mean of its own tokens, however the encoder's makers take it."""

    def settings(name: str) -> dict[str, Any]:
        try:
            return dict(json.loads(Path(cached_file(encoder, name)).read_bytes()))
        except (OSError, TypeError, ValueError):  # most encoders have no such file
            return {}

    modes = settings("1_Pooling/config.json")
    pooling = [name.removeprefix("pooling_mode_") for name, on in modes.items() if "pooling_mode_" in name and on]
    pooling += [str(modes["pooling_mode"])] if "pooling_mode" in modes else []
    prompts = [*filter(None, (settings("config_sentence_transformers.json").get("prompts") or {}).values())]
    prompts += ["query: "] if re.search(r"\be5\b", Path(encoder).name, re.IGNORECASE) else []  # only its card says so
    unused = [f"{name} pooling" for name in pooling if "mean" not in name.split("_")]
    if unused := unused + [f"the prompt {prompt!r:.60}" for prompt in prompts[:1]]:
        logger.warning(
            f"{encoder} is made for {' and '.join(unused)}. Intents here use the mean of a text's tokens, with no "
            "prompt, so compare its scores with those of the recipe's own encoder."
        )


def tune_for_intents(
    model: BertLstmCrfForTokenClassification,
    collate: Collate,
    examples: Examples,
    args: SluTrainingArguments,
) -> None:
    epochs, sharpness = args.intent_tuning_epochs, 1 / args.intent_tuning_temperature
    depth = model.encoder.config.num_hidden_layers
    stacks = [one for one in model.encoder.modules() if isinstance(one, nn.ModuleList) and len(one) == depth]
    if not stacks:
        raise ValueError("This encoder has no stack of layers to tune. Pass --intent_tuning_epochs 0.")
    top = stacks[0][-math.ceil(depth * _TOP_SHARE) :]
    chosen = [one for one in examples.utterances if one.intent is not None and len(one.tokens) <= _LONGEST]
    chosen = [one for one in chosen if model.config.commands or len(one.commands or ()) < 2]
    chosen = [chosen[at] for at in balanced_order([one.intent for one in chosen])[:_MOST_SENTENCES]]
    chosen += [one for one in examples.made_up() if len(_commands(one)) > 1][: len(chosen) // 2]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(args.seed)
        batches, sums = _read(model, top, collate, [*chosen, *name_examples(model.config.intents)])
        points = nn.Parameter(nn.functional.normalize(sums))
        optimizer = torch.optim.AdamW([*top.requires_grad_().train().parameters(), points], _LEARNING_RATE)
        schedule = get_linear_schedule_with_warmup(optimizer, _WARMUP_STEPS, epochs * len(batches))
        for at in torch.cat([torch.randperm(len(batches)) for _ in range(epochs)]).tolist():
            logits = sharpness * _vectors(top, batches[at]) @ nn.functional.normalize(points).T
            nn.functional.cross_entropy(logits, batches[at].intents).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    top.requires_grad_(False).eval()


@torch.no_grad()
def _read(
    model: BertLstmCrfForTokenClassification, top: nn.ModuleList, collate: Collate, utterances: list[Utterance]
) -> tuple[list[_Batch], Tensor]:
    """Batches of like length, and for each intent the sum of its sentences' vectors."""
    lengths = collate(utterances)["attention_mask"].sum(1).cpu() + 2 * torch.rand(len(utterances))
    batches: list[_Batch] = []
    sums = torch.zeros(len(model.config.intents), model.encoder.config.hidden_size, device=model.device)
    hooks = [
        layer.register_forward_pre_hook(lambda _, *call: batches[-1].calls.append(call), with_kwargs=True)
        for layer in top
    ]
    try:
        for places in lengths.argsort().split(_BATCH_SIZE):
            inputs = collate([utterances[at] for at in places])
            ids, mask = (inputs[name][:, : model.config.window_size] for name in ("input_ids", "attention_mask"))
            parts = _parts([utterances[at] for at in places], inputs, model.config.num_suffix_tokens)
            rows, masks, names = zip(*parts, strict=True)
            owned = torch.stack(masks)[:, None, : ids.shape[1]]
            intents = ids.new_tensor(list(map(model.config.intents.index, names)))
            batches.append(_Batch([], ids.new_tensor(rows), owned / owned.sum(2, keepdim=True).clamp_min(1), intents))
            states = model.encoder(input_ids=ids, attention_mask=mask)[0]
            sums.index_add_(0, intents, batches[-1].vectors(states))
    finally:
        for hook in hooks:
            hook.remove()
    return batches, sums


def _commands(utterance: Utterance) -> list[tuple[int, int, str]]:
    found = word_commands(utterance, range(len(utterance.tokens)))
    return [(start, end, intent) for start, end, kind, intent in found if kind == DO and intent]


def _parts(utterances: list[Utterance], inputs: dict[str, Tensor], suffix: int) -> Iterator[tuple[int, Tensor, str]]:
    """Of each sentence or command: its row, a mask of its tokens, and its intent."""
    mask = inputs["attention_mask"]
    words = inputs["word_starts"].cumsum(1).where(mask.cumsum(1) <= mask.sum(1, keepdim=True) - suffix, 0) - 1
    for row, one in enumerate(utterances):
        if len(one.commands or ()) < 2:
            yield row, mask[row], str(one.intent)
            continue
        for start, end, intent in _commands(one):
            yield row, mask[row] * (start <= words[row]) * (words[row] < end), intent


def _vectors(top: nn.ModuleList, batch: _Batch) -> Tensor:
    states = batch.calls[0][0][0]
    for layer, (arguments, keywords) in zip(top, batch.calls, strict=True):
        output = layer(states, *arguments[1:], **keywords)
        states = output[0] if isinstance(output, tuple) else output
    return batch.vectors(states)
