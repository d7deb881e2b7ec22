"""An exported encoder's states for each word. `encoder_words.py` and `windows.py` in `modeling/layers` define them."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from hf_slu.assistant.runtime.sessions import Session
from hf_slu.core.text.arrays import Floats, Ints

_TOKENS_PER_CALL = 256  # it bounds the memory that one call of the encoder takes


class EncoderStates:
    """The encoder of an export, which reads texts of any length.

    For each token, the graph gives the last layer's state, of size `hidden`. With a projection, it gives the
    projected state instead, followed by two states of size `hidden` for the intents.

    Args:
        path: The encoder's ONNX file.
        config: The export's config.
    """

    def __init__(self, path: Path, config: SimpleNamespace) -> None:
        self._session = Session(path)
        self._config = config
        self._summary_size = 2 * config.export["encoder_size"]

    def __call__(
        self, input_ids: Ints, is_read: NDArray[np.bool_], is_word_start: NDArray[np.bool_]
    ) -> tuple[Floats, Floats]:
        """Return the words' states, (batch, words, width), and the sums of states that intents are scored from.

        The arguments are (batch, tokens). The sums are (batch, 1, 2 x hidden + 1), where the last column counts the
        tokens. A model with commands has a row for the special tokens, and then one for each word.
        """
        texts = [ids[read] for ids, read in zip(input_ids, is_read, strict=True)]
        first_tokens = [starts[read].nonzero()[0] for starts, read in zip(is_word_start, is_read, strict=True)]
        # The graph cannot take an empty text, so one token stands for it.
        token_states = self.of_tokens([ids if len(ids) else np.zeros(1, np.int64) for ids in texts])

        has_projection = bool(self._config.projection_size)
        width = token_states[0].shape[1]
        if has_projection:
            width -= self._summary_size
        num_words = max(1, *map(len, first_tokens))
        num_sums = 1 + num_words if self._config.commands else 1
        word_states = np.zeros((len(texts), num_words, width), np.float32)
        sums = np.zeros((len(texts), num_sums, self._summary_size + 1), np.float32)
        for row, (ids, states, firsts) in enumerate(zip(texts, token_states, first_tokens, strict=True)):
            end = len(ids) - self._config.num_suffix_tokens
            summands = np.ones((len(ids), self._summary_size + 1), np.float32)
            summands[:, :-1] = states[:, -self._summary_size :] if has_projection else np.tile(states, 2)
            if len(firsts):
                if has_projection:
                    word_states[row, : len(firsts)] = _sums_by_word(states[:, :width], firsts, end)
                else:
                    word_states[row, : len(firsts)] = states[firsts]
                if self._config.commands:
                    sums[row, 1 : 1 + len(firsts)] = _sums_by_word(summands, firsts, end)
                    summands[firsts[0] : end] = 0  # only the special tokens are left
            sums[row, 0] = summands.sum(0)
        return word_states, sums

    def of_tokens(self, texts: list[Ints]) -> list[Floats]:
        """Return the graph's output for each text, (tokens, size).

        A long text is read in windows that overlap by half. Each token takes the one in which it is most central.
        """
        if max(map(len, texts)) <= self._config.window_size:
            return self._of_windows(texts)
        windows = []
        uses = []  # for each window, its text's row and the part of its states that the text takes
        for row, ids in enumerate(texts):
            for window, central_part in self._cut_into_windows(ids):
                windows.append(window)
                uses.append((row, central_part))
        parts: list[list[Floats]] = [[] for _ in texts]
        for (row, central_part), states in zip(uses, self._of_windows(windows), strict=True):
            parts[row].append(states[central_part])
        return [np.concatenate(text_parts) for text_parts in parts]

    def _cut_into_windows(self, ids: Ints) -> list[tuple[Ints, slice]]:
        """Return each window, with the text's special tokens around it, and the part of it that is used."""
        num_prefix = self._config.num_prefix_tokens
        num_suffix = self._config.num_suffix_tokens
        body_size = self._config.window_size - num_prefix - num_suffix
        stride = body_size // 2
        margin = num_prefix + (body_size - stride) // 2  # the tokens of a window before its central part
        end = len(ids) - num_suffix
        starts = range(num_prefix, max(num_prefix, end - body_size) + stride, stride)
        if len(starts) == 1:
            return [(ids, slice(None))]
        windows = []
        for start in starts:
            body = ids[start : min(end, start + body_size)]
            used_from = 0 if start == starts[0] else margin
            used_until = None if start == starts[-1] else margin + stride
            windows.append((np.concatenate([ids[:num_prefix], body, ids[end:]]), slice(used_from, used_until)))
        return windows

    def _of_windows(self, windows: list[Ints]) -> list[Floats]:
        """Only windows of the same length are batched together.

        Padding would move the last digits of attention's sums, and rounding to 8 bits makes much of such differences.
        """
        indices_by_length = defaultdict(list)
        for index, ids in enumerate(windows):
            indices_by_length[len(ids)].append(index)
        states: dict[int, Floats] = {}
        for length, indices in indices_by_length.items():
            batch_size = max(1, _TOKENS_PER_CALL // length)
            for start in range(0, len(indices), batch_size):
                batch = indices[start : start + batch_size]
                input_ids = np.array([windows[index] for index in batch])
                outputs = self._session({"input_ids": input_ids, "attention_mask": np.ones_like(input_ids)})
                states.update(zip(batch, outputs["states"], strict=True))
        return [states[index] for index in range(len(windows))]


def _sums_by_word(states: Floats, first_tokens: Ints, end: int) -> Floats:
    """Sum (tokens, size) to (words, size). Most words have one token, and `np.add.reduceat` is slow on wide rows."""
    sums = states[first_tokens]
    for word, (start, stop) in enumerate(pairwise([*first_tokens.tolist(), end])):
        if stop - start > 1:
            sums[word] = states[start:stop].sum(0)
    return np.asarray(sums)
