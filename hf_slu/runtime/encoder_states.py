"""An exported encoder's states for each word. `encoder_words.py` and `windows.py` in `modeling/layers` define them."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_slu.runtime.sessions import Session
from hf_slu.text.arrays import Floats, Ints

_TOKENS_AT_ONCE = 256


class EncoderStates:
    def __init__(self, path: Path, config: Any) -> None:
        self._session, self._config = Session(path), config
        self._hidden = config.export["encoder_size"]

    def __call__(self, input_ids: Ints, is_read: NDArray[np.bool_], starts: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """The words' states, (batch, words, width), and the sums that `stretches.summary` takes."""
        config, hidden = self._config, self._hidden
        texts = [ids[read] for ids, read in zip(input_ids, is_read, strict=True)]
        found = self.of_tokens([ids if len(ids) else np.zeros(1, np.int64) for ids in texts])
        width = found[0].shape[1] - 2 * hidden if config.projection_size else hidden
        places = [own[read].nonzero()[0] for own, read in zip(starts, is_read, strict=True)]
        words = np.zeros((len(texts), max(1, *map(len, places)), width), np.float32)
        sums = np.zeros((len(texts), 1 + words.shape[1] * config.commands, 2 * hidden + 1), np.float32)
        for row, (ids, states, firsts) in enumerate(zip(texts, found, places, strict=True)):
            counted, end = np.ones((len(ids), 2 * hidden + 1), np.float32), len(ids) - config.num_suffix_tokens
            counted[:, :-1] = states[:, -2 * hidden :] if config.projection_size else np.tile(states, 2)
            if config.commands and len(firsts):
                sums[row, 1 : 1 + len(firsts)] = _sums_by_word(counted, firsts, end)
                counted[firsts[0] : end] = 0
            sums[row, 0] = counted.sum(0)
            if len(firsts):
                own = _sums_by_word(states[:, :width], firsts, end) if config.projection_size else states[firsts]
                words[row, : len(firsts)] = own
        return words, sums

    def of_tokens(self, texts: list[Ints]) -> list[Floats]:
        """A long text is read in windows that overlap by half. Each token takes the one where it is most central."""
        if max(map(len, texts)) <= self._config.window_size:
            return self._of_windows(texts)
        before, after = self._config.num_prefix_tokens, self._config.num_suffix_tokens
        room = self._config.window_size - before - after
        stride, margin = room // 2, before + (room - room // 2) // 2
        windows, kept = [], []
        for row, ids in enumerate(texts):
            end = len(ids) - after
            starts = range(before, max(before, end - room) + stride, stride)
            for start in starts:
                body = ids[start : min(end, start + room)]
                windows.append(np.concatenate([ids[:before], body, ids[end:]]) if len(starts) > 1 else ids)
                kept.append((row, slice(margin * (start > before), None if start == starts[-1] else margin + stride)))
        parts: list[list[Floats]] = [[] for _ in texts]
        for (row, part), states in zip(kept, self._of_windows(windows), strict=True):
            parts[row].append(states[part])
        return list(map(np.concatenate, parts))

    def _of_windows(self, windows: list[Ints]) -> list[Floats]:
        """Only those of one length go together.

        Padding would move the last digits of attention's sums, and rounding to 8 bits makes much of such differences.
        """
        by_length, states = defaultdict(list), dict[int, Floats]()
        for at, ids in enumerate(windows):
            by_length[len(ids)].append(at)
        for length, every in by_length.items():
            size = max(1, _TOKENS_AT_ONCE // length)
            for places in (every[at : at + size] for at in range(0, len(every), size)):
                input_ids = np.array([windows[at] for at in places])
                found = self._session({"input_ids": input_ids, "attention_mask": np.ones_like(input_ids)})
                states.update(zip(places, found["states"], strict=True))
        return [states[at] for at in range(len(windows))]


def _sums_by_word(states: Floats, firsts: Ints, end: int) -> Floats:
    """Most words have one token, and `np.add.reduceat` is slow on wide rows."""
    sums, starts = states[firsts], firsts.tolist()
    for word, (first, last) in enumerate(zip(starts, [*starts[1:], end], strict=True)):
        if last - first > 1:
            sums[word] = states[first:last].sum(0)
    return np.asarray(sums)
