"""An exported encoder's states for each word. `encoder_words.py` and `windows.py` in `modeling/layers` define them."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hf_slu.runtime.sessions import Session, packed
from hf_slu.tagging.inputs import length_batches
from hf_slu.text.arrays import Floats, Ints

_TOKENS_AT_ONCE = 512


class EncoderStates:
    def __init__(self, path: Path, config: Any) -> None:
        self._session, self._config = Session(path), config
        self._hidden = config.export["encoder_size"]

    def __call__(self, input_ids: Ints, is_read: NDArray[np.bool_], starts: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """The words' states, (batch, words, width), and the sums that `stretches.summary` takes."""
        lengths, hidden = is_read.sum(1), self._hidden
        input_ids, starts = packed(is_read, lengths, input_ids, starts)
        texts = self._token_states([ids[: max(1, length)] for ids, length in zip(input_ids, lengths, strict=True)])
        width = texts[0].shape[1] - 2 * hidden if self._config.projection_size else hidden
        words = np.zeros((len(texts), max(1, starts.sum(1).max()), width), np.float32)
        sums = np.zeros((len(texts), 1 + words.shape[1] * self._config.commands, 2 * hidden + 1), np.float32)
        for row in lengths.nonzero()[0]:
            states, firsts = texts[row], starts[row].nonzero()[0]
            counted, end = (
                np.ones((len(states), 2 * hidden + 1), np.float32),
                len(states) - self._config.num_suffix_tokens,
            )
            counted[:, :-1] = np.tile(states, 2) if states.shape[1] == hidden else states[:, -2 * hidden :]
            if self._config.commands and len(firsts):
                sums[row, 1 : 1 + len(firsts)] = np.add.reduceat(counted[:end], firsts)
                counted[firsts[0] : end] = 0
            sums[row, 0] = counted.sum(0)
            if not self._config.projection_size:
                words[row, : len(firsts)] = states[firsts]
            elif len(firsts):
                words[row, : len(firsts)] = np.add.reduceat(states[:end, :width], firsts)
        return words, sums

    def _token_states(self, texts: list[Ints]) -> list[Floats]:
        """A long text is read in windows that overlap by half. Each token takes the one where it is most central."""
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

        states: dict[int, Floats] = {}
        for places in length_batches(list(map(len, windows)), most_words=_TOKENS_AT_ONCE):
            sizes = np.array([len(windows[at]) for at in places])
            mask = np.arange(sizes[-1]) < sizes[:, None]
            input_ids = np.zeros(mask.shape, np.int64)
            input_ids[mask] = np.concatenate([windows[at] for at in places])
            found = self._session({"input_ids": input_ids, "attention_mask": mask.astype(np.int64)})["states"]
            states.update((at, one[:size][kept[at][1]]) for at, one, size in zip(places, found, sizes, strict=True))
        parts: list[list[Floats]] = [[] for _ in texts]
        for at, (row, _) in enumerate(kept):
            parts[row].append(states[at])
        return list(map(np.concatenate, parts))
