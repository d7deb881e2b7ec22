"""From one decode of a batch to its texts' tags, spans, scores and results."""

from collections.abc import Iterable, Sequence

import numpy as np

from hf_slu.core.results import Result, SlotResult
from hf_slu.core.tagging.backend import Decoding
from hf_slu.core.tagging.tagged_text import TaggedText, Tagging
from hf_slu.core.text.arrays import Floats
from hf_slu.core.text.labels import IGNORED, OUTSIDE, LabelScheme, Span, spans_of
from hf_slu.core.text.semtags import META_TAGS, are_semtags

SLOT_FILLING = "slot-filling"
SEMANTIC_TAGGING = "semantic-tagging"


def slot_limits(scheme: LabelScheme, allowed_slots: Sequence[Iterable[str]]) -> Floats:
    """A decoding bias, (rows, labels), that forbids all but each row's allowed slots."""
    return np.where([scheme.only(names) for names in allowed_slots], np.float32(0), -np.inf)


def check_a_label_is_left(bias: Floats) -> None:
    if np.isneginf(bias).all(-1).any():
        raise ValueError("No label is left: this model has no `O` tag, and the limits exclude every other.")


class TaggedBatch:
    """Making one fills each text's `taggings` from the decode, with the best path or the `n_best` best."""

    def __init__(
        self, texts: Sequence[TaggedText], decoding: Decoding, scheme: LabelScheme, task: str, n_best: int | None
    ) -> None:
        self._texts = texts
        self._scheme = scheme
        self._task = task
        self.by_word = task == SEMANTIC_TAGGING or not scheme.has_spans  # whether each word is a span of its own
        self._meta_tags = META_TAGS if self.by_word and are_semtags(scheme.labels) else {}
        # The decoder is asked about all spans at once. Each query has a place for its answer, in a list of scores.
        self._queries: list[tuple[int, int, int, int, int]] = []
        self._score_places: list[tuple[list[float], int]] = []

        if n_best:
            paths, log_probabilities = decoding.top_k(n_best)
            self.best_paths = paths[:, 0]
            for row, rank in np.argwhere(log_probabilities != -np.inf).tolist():
                self._add_path(row, paths[row, rank].tolist(), float(np.exp(log_probabilities.item(row, rank))))
        else:
            self.best_paths = decoding.best()
            for row, path in enumerate(self.best_paths.tolist()):
                self._add_path(row, path, None)
        self.score_spans(decoding)

    def score_spans(self, decoding: Decoding) -> None:
        """Set each span's score to its probability under this distribution."""
        if self._queries:
            probabilities = decoding.span_probabilities(np.array(self._queries)).tolist()
            for (scores, index), probability in zip(self._score_places, probabilities, strict=True):
                scores[index] = probability

    def reports(self, label: str) -> bool:
        """Whether results list the spans of this label. Only semantic tagging lists the words that are in no slot."""
        return not (self.by_word and label == OUTSIDE and self._task == SLOT_FILLING)

    def results(self) -> list[Result]:
        results = []
        for text in self._texts:
            best = text.taggings[0]
            result: Result = {
                "text": text.sentence.text,
                "words": text.sentence.words,
                "tags": best.tags,
                "intent": None,
                "slots": self._slots(text, best),
            }
            if best.probability is not None:
                result["alternatives"] = [
                    {"tags": list(path.tags), "slots": self._slots(text, path), "score": path.probability or 0.0}
                    for path in text.taggings
                ]
            results.append(result)
        return results

    def _add_path(self, row: int, path: list[int], probability: float | None) -> None:
        text = self._texts[row]
        labels = self._scheme.labels
        tags = text.revised_tags(text.all_tags([labels[label_id] for label_id in path if label_id != IGNORED]))
        if tags is None:
            return
        spans = [Span(word, word + 1, tag) for word, tag in enumerate(tags)] if self.by_word else spans_of(tags)
        scores = [1.0] * len(spans)
        for index, span in enumerate(spans):
            start, end = text.read_range(span.start, span.end)
            if start < end and span not in text.certain_spans:
                inside_id = -1 if self.by_word else self._scheme.inside_ids[path[start]]
                self._queries.append((row, start, end, path[start], inside_id))
                self._score_places.append((scores, index))
        text.taggings.append(Tagging(tags, spans, scores, probability))

    def _slots(self, text: TaggedText, tagging: Tagging) -> list[SlotResult]:
        slots = text.slots(tagging)
        if not self.by_word:
            return slots
        for slot in slots:
            slot["meta_tag"] = self._meta_tags.get(slot["label"])
        return [slot for slot in slots if self.reports(slot["label"])]
