"""The `slot-filling` and `semantic-tagging` pipelines: text in, slots with their probabilities out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import Pipeline

from .labels import IGNORED, OUTSIDE, Span, spans_of
from .semtags import META_TAGS, are_semtags
from .tokenization import MAX_CHARACTERS, check_length
from .words import Offsets, joined_offsets

# Naming the real tasks in a saved config would make them ask for `trust_remote_code` even with the package imported.
REMOTE_PIPELINES = {"hf-slu": {"impl": "pipeline.SluPipeline", "pt": ["AutoModelForTokenClassification"]}}
MAX_N_BEST = 10_000
_BATCH_SIZE = 128
_BATCH_WORDS = 2048  # a padded batch holds no more, unless one sentence does
_SORTED_AT_ONCE = 4096

Result = dict[str, Any]


class Sentence(NamedTuple):
    text: str
    words: list[str]
    offsets: Offsets


class Tagging(NamedTuple):
    """One path, with its spans over words and their probabilities."""

    tags: list[str]
    spans: list[Span]
    scores: list[float]
    probability: float | None


class SluPipeline(Pipeline):
    """Tags a text, a list of texts, or (lazily) any other iterable of them.

    Args:
        is_split_into_words: Each text is a list of words, and gets exactly one tag for each.
        n_best: Adds the best paths as `alternatives`.
        intent: Fixes the intent, and limits slots to those seen with it in training.
        match_intent: Limits slots to those seen with the predicted intent in training.
        slot_labels: Limits slots to these names.
        num_beams: The beam width, for label feedback.
        batch_size: The most sentences in one batch.
    """

    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False
    _load_tokenizer = True
    model: Any
    tokenizer: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not hasattr(self.model, "scheme") or not hasattr(self.tokenizer, "encode_words"):
            raise ValueError(f"The {self.task} pipeline needs an hf-slu model with the tokenizer saved beside it.")
        self.model.eval()
        scheme = self.model.scheme
        self._by_word = self.task == "semantic-tagging" or not scheme.has_spans
        self._meta_tags = META_TAGS if are_semtags(scheme.labels) else {}
        self._intent_labels = {name: scheme.only(slots) for name, slots in self.model.config.intent_slots.items()}

    def __call__(
        self, inputs: Any, *, batch_size: int | None = None, num_workers: int | None = None, **kwargs: Any
    ) -> Any:
        splitting, decoding, _ = self._sanitize_parameters(**kwargs)
        is_split = {**self._preprocess_params, **splitting}.get("is_split_into_words", False)
        options = is_split, batch_size or self._batch_size or _BATCH_SIZE, {**self._forward_params, **decoding}
        is_list = isinstance(inputs, Sequence | np.ndarray)
        if isinstance(inputs, str) or (is_split and is_list and len(inputs) and isinstance(inputs[0], str)):
            return next(self._stream([inputs], *options))
        if (not isinstance(inputs, Iterable) and not hasattr(inputs, "__getitem__")) or isinstance(
            inputs, bytes | Mapping
        ):
            raise TypeError(f"Expected a text or a list of texts; got {type(inputs).__name__}.")
        results = self._stream(inputs, *options)
        return list(results) if is_list else results

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        splitting = {name: kwargs.pop(name) for name in ("is_split_into_words",) if name in kwargs}
        names = "n_best", "intent", "match_intent", "slot_labels", "num_beams"
        decoding = {name: kwargs.pop(name) for name in names if name in kwargs}
        if unknown := sorted(kwargs.keys() - {"dtype", "local_files_only"}):
            raise TypeError(f"Unknown pipeline argument {unknown[0]!r}. The options are: {', '.join(names)}.")
        for name in ("n_best", "num_beams"):
            if decoding.get(name) is not None and not 1 <= decoding[name] <= MAX_N_BEST:
                raise ValueError(f"{name} must be from 1 to {MAX_N_BEST:,}; got {decoding[name]}.")
        if (limit := decoding.get("slot_labels")) is not None:
            decoding["slot_labels"] = [limit] if isinstance(limit, str) else list(limit)
            self.model.scheme.only(decoding["slot_labels"])  # an unknown name fails now, and not at the first text
        intents, intent = self.model.config.intents, decoding.get("intent")
        if (intent is not None or decoding.get("match_intent")) and not intents:
            raise ValueError("This model was trained without intents.")
        if intent is not None and intent not in intents:
            raise ValueError(f"The model has no intent {intent!r}. It knows: {', '.join(intents)}.")
        return splitting, decoding, {}

    def _stream(self, inputs: Iterable[Any], is_split: bool, batch_size: int, decoding: Result) -> Iterator[Result]:
        """Sentences of like length share a batch; results keep the order of the inputs."""
        remaining = iter(inputs)
        while chunk := [self.preprocess(item, is_split) for item in islice(remaining, _SORTED_AT_ONCE)]:
            results: dict[int, Result] = {}
            for batch in length_batches([len(sentence.words) for sentence in chunk], batch_size):
                with torch.inference_mode():
                    outputs = self._forward([chunk[index] for index in batch], **decoding)
                results.update(zip(batch, map(self.postprocess, outputs), strict=True))
            yield from (results[index] for index in range(len(chunk)))

    def preprocess(self, item: Any, is_split_into_words: bool = False) -> Sentence:
        if not is_split_into_words:
            if not isinstance(item, str):
                hint = " For lists of words, pass is_split_into_words=True." if isinstance(item, list) else ""
                raise TypeError(f"Expected a text; got {type(item).__name__}.{hint}")
            return Sentence(item, *self.tokenizer.split_words(item))
        if isinstance(item, str):
            raise TypeError("With is_split_into_words=True, each text must be a list of words.")
        text = " ".join(item)
        check_length(len(text), MAX_CHARACTERS, "characters")
        return Sentence(text, list(item), joined_offsets(item))

    def _forward(
        self,
        sentences: list[Sentence],
        n_best: int | None = None,
        intent: str | None = None,
        match_intent: bool = False,
        slot_labels: Iterable[str] | None = None,
        num_beams: int | None = None,
    ) -> list[tuple[Sentence, Result | None, list[Tagging]]]:
        model, config = self.model, self.model.config
        arrays = self.tokenizer.encode_words([sentence.words for sentence in sentences])
        inputs = {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}
        fixed = None if intent is None else config.intents.index(intent)
        layout, features, intent_logits = model._read(**inputs)

        intents: list[Result | None] = [None] * len(sentences)
        allowed = None if slot_labels is None else model.scheme.only(slot_labels)[None]
        if intent_logits is not None:
            probabilities = (intent_logits / config.intent_temperature).softmax(-1).cpu().numpy()
            chosen = probabilities.argmax(-1).tolist() if fixed is None else [fixed] * len(sentences)
            intents = [
                {"label": config.intents[i], "score": row.item(i)} for i, row in zip(chosen, probabilities, strict=True)
            ]
            if (match_intent or fixed is not None) and self._intent_labels:
                fitting = torch.stack([self._intent_labels[config.intents[index]] for index in chosen])
                allowed = fitting if allowed is None else fitting & allowed
        if allowed is not None:
            if not allowed.any(1).all():
                raise ValueError("No label is left: this model has no `O` tag, and the limits exclude every other.")
            allowed = allowed[:, None].to(self.device)

        beams = max(n_best, num_beams or getattr(config, "num_beams", 1)) if n_best else num_beams
        decoding = model.decoder.decode(features, layout.words.mask, allowed, beams)
        paths, log_probabilities = decoding.top_k(n_best) if n_best else (decoding.best()[:, None], None)
        taggings = self._read_paths(paths, log_probabilities, layout, decoding)
        return list(zip(sentences, intents, taggings, strict=True))

    def _read_paths(
        self, paths: Tensor, log_probabilities: Tensor | None, layout: Any, decoding: Any
    ) -> list[list[Tagging]]:
        scheme = self.model.scheme
        names, inside = scheme.labels, scheme.inside_ids
        read_before = None  # for each word, its place among the words that the decoder saw
        if layout.skipped is not None:
            paths = layout.with_skipped_words(paths, scheme)
            kept = (layout.words.kept[row][layout.starts[row]].tolist() for row in range(len(paths)))
            read_before = [[0, *accumulate(flags)] for flags in kept]
        probabilities = None if log_probabilities is None else log_probabilities.double().exp().tolist()
        exists = None if log_probabilities is None else (~log_probabilities.isneginf()).tolist()

        taggings: list[list[Tagging]] = []
        queries: list[tuple[int, int, int, int, int]] = []
        slots: list[tuple[list[float], int]] = []  # where the answer to each query goes
        for row, alternatives in enumerate(paths.tolist()):
            taggings.append([])
            for rank, path in enumerate(alternatives):
                if exists is not None and not exists[row][rank]:
                    break
                tags = [names[label] for label in path if label != IGNORED]
                spans = [Span(at, at + 1, tag) for at, tag in enumerate(tags)] if self._by_word else spans_of(tags)
                scores = [1.0] * len(spans)
                for place, (start, end, _) in enumerate(spans):
                    first = path[start]
                    if read_before is not None:
                        start, end = read_before[row][start], read_before[row][end]
                    if start < end:
                        queries.append((row, start, end, first, -1 if self._by_word else inside[first]))
                        slots.append((scores, place))
                taggings[row].append(Tagging(tags, spans, scores, probabilities[row][rank] if probabilities else None))
        if queries:
            answers = decoding.span_probabilities(torch.from_numpy(np.array(queries)).to(self.device)).tolist()
            for (scores, place), answer in zip(slots, answers, strict=True):
                scores[place] = answer
        return taggings

    def postprocess(self, output: tuple[Sentence, Result | None, list[Tagging]]) -> Result:
        sentence, intent, taggings = output
        best = taggings[0]
        result: Result = {"text": sentence.text, "words": sentence.words, "tags": best.tags, "intent": intent}
        result["slots"] = self._slots(sentence, best)
        if best.probability is not None:
            result["alternatives"] = [
                {"tags": list(tagging.tags), "slots": self._slots(sentence, tagging), "score": tagging.probability}
                for tagging in taggings
            ]
        return result

    def _slots(self, sentence: Sentence, tagging: Tagging) -> list[Result]:
        slots = []
        for (first, last, label), score in zip(tagging.spans, tagging.scores, strict=True):
            start, end = sentence.offsets[first][0], sentence.offsets[last - 1][1]
            slot = {"label": label, "text": sentence.text[start:end], "start": start, "end": end, "score": score}
            if self._by_word:
                if label == OUTSIDE and self.task == "slot-filling":
                    continue
                slot["meta_tag"] = self._meta_tags.get(label)
            slots.append(slot)
        return slots


def length_batches(lengths: Sequence[int], batch_size: int = _BATCH_SIZE) -> Iterator[list[int]]:
    """Indices in batches of like length, with a bound on each batch's padded size."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) >= batch_size or (len(batch) + 1) * lengths[index] > _BATCH_WORDS):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
