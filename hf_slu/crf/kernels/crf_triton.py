"""Fused CUDA kernels: one launch covers every word of every sequence. `crf_torch.py` defines what they compute.

They work in log space, renormalised at each word. One program takes one sequence, and walks the transition matrix
in square tiles.
"""

import torch
from torch import Tensor

from hf_slu.crf.reference import Scores, Sums
from hf_slu.text.labels import IGNORED

try:  # inside `try`, or transformers would require Triton of everyone who loads a saved model
    import triton
    import triton.language as tl
except ImportError as error:
    raise ImportError("The CRF's CUDA kernels need Triton.") from error

_LARGEST_TILE = 128
_LARGEST_OFFSET = 64  # float32 loses digits on larger scores, so those sequences are redone in float64


def forward_backward(scores: Scores) -> Sums:
    batch, length, size = scores.emissions.shape
    padding = ~scores.mask[..., None]
    edges = scores.edge_scores()
    shifts = (scores.emissions + edges).amax(-1, keepdim=True).nan_to_num(torch.nan, neginf=0)
    words = (scores.emissions - shifts + edges).masked_fill(padding, 0).contiguous()
    transitions = scores.transitions.contiguous()
    incoming, outgoing = messages = words.new_zeros(2, batch, length, size)
    offsets = words.new_zeros(2, batch, length)
    tile = _tile(size)
    # The second axis of the grid runs the two directions side by side.
    _sweep[batch, 2](words, transitions, scores.lengths, messages, offsets, batch, length, size, False, tile)

    alpha, ahead = incoming + words, outgoing + words
    last = alpha[torch.arange(batch, device=alpha.device), (scores.lengths - 1).clamp(min=0)].logsumexp(-1)
    terms = offsets[0].double() + shifts.masked_fill(padding, 0)[..., 0]
    log_partition = (terms.sum(1) + last).masked_fill(scores.lengths == 0, 0)
    joint = alpha + outgoing
    inexact = (offsets.abs().amax((0, 2)) > _LARGEST_OFFSET) | (last.abs() > _LARGEST_OFFSET)

    def transition_counts(weights: Tensor) -> Tensor:
        # What the pairs that end at each word sum to, in the scale of `alpha` before it and `ahead` on it.
        norms = (joint.logsumexp(-1) + offsets[0]).contiguous()
        counts = torch.zeros_like(transitions)
        grid = batch, triton.cdiv(size, tile), triton.cdiv(size, tile)
        lengths = scores.lengths.masked_fill(inexact, 0)
        _count[grid](alpha, ahead, norms, transitions, lengths, weights.contiguous(), counts, length, size, tile)
        return counts

    marginals = joint.softmax(-1).masked_fill(padding, 0)
    return Sums(log_partition, marginals, lambda rows, t: alpha[rows, t], transition_counts, inexact)


def viterbi(scores: Scores) -> tuple[Tensor, Tensor]:
    batch, length, size = scores.emissions.shape
    words, transitions = scores.word_scores().contiguous(), scores.transitions.contiguous()
    best, offsets = torch.zeros_like(words), words.new_zeros(batch, length)
    labels = scores.lengths.new_full((batch, length), IGNORED)
    width = triton.next_power_of_2(size)
    _viterbi[batch,](words, transitions, scores.lengths, best, offsets, labels, length, size, _tile(size), width)
    return labels, (best + words).amax(-1).isfinite().all(1)


def _tile(size: int) -> int:
    return min(_LARGEST_TILE, max(16, triton.next_power_of_2(size)))


@triton.jit
def _walk(
    words: tl.tensor,
    transitions: tl.tensor,
    messages: tl.tensor,
    offsets: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    backward: tl.tensor,
    maximise: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """messages[t, j] = reduce_i(messages[s, i] + words[s, i] + transition(i, j)) - offsets[t], with s next to t."""
    lanes = tl.arange(0, tile)
    source_stride = size + backward * (1 - size)
    target_stride = 1 + backward * (size - 1)
    for step in range(1, count):
        t = step + backward * (count - 1 - 2 * step)
        s = t - 1 + 2 * backward
        tops = tl.full([tile], float("-inf"), tl.float32)
        for first in range(0, size, tile):
            at, inside = s * size + first + lanes, first + lanes < size
            source = tl.load(messages + at, inside, float("-inf")) + tl.load(words + at, inside, 0.0)
            tops = tl.maximum(tops, source)
        offset = tl.max(tops, 0)
        offset = tl.where(offset == float("-inf"), 0.0, offset)
        tl.store(offsets + t, offset)
        for first_target in range(0, size, tile):
            j = first_target + lanes
            high = tl.full([tile], float("-inf"), tl.float32)
            mass = tl.zeros([tile], tl.float32)
            for first in range(0, size, tile):
                i = first + lanes
                source = tl.load(messages + s * size + i, i < size, float("-inf"))
                source += tl.load(words + s * size + i, i < size, 0.0)
                cells = i[:, None] * source_stride + j[None, :] * target_stride
                matrix = tl.load(transitions + cells, (i[:, None] < size) & (j[None, :] < size), float("-inf"))
                pairs = (source - offset)[:, None] + matrix
                raised = tl.maximum(high, tl.max(pairs, 0))
                if not maximise:
                    base = tl.where(raised == float("-inf"), 0.0, raised)
                    mass = mass * tl.exp(high - base) + tl.sum(tl.exp(pairs - base[None, :]), 0)
                high = raised
            if not maximise:
                high += tl.log(mass)
            tl.store(messages + t * size + j, high, j < size)
        tl.debug_barrier()  # the next step reads what all threads have just written


@triton.jit
def _sweep(
    words: tl.tensor,
    transitions: tl.tensor,
    lengths: tl.tensor,
    messages: tl.tensor,
    offsets: tl.tensor,
    batch: tl.tensor,
    length: tl.tensor,
    size: tl.tensor,
    maximise: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    b, backward = tl.program_id(0).to(tl.int64), tl.program_id(1)
    row = (backward * batch + b) * length
    count = tl.load(lengths + b).to(tl.int32)
    own_words = words + b * length * size
    _walk(own_words, transitions, messages + row * size, offsets + row, count, size, backward, maximise, tile)


@triton.jit
def _count(
    alpha: tl.tensor,
    ahead: tl.tensor,
    norms: tl.tensor,
    transitions: tl.tensor,
    lengths: tl.tensor,
    weights: tl.tensor,
    counts: tl.tensor,
    length: tl.tensor,
    size: tl.tensor,
    tile: tl.constexpr,
) -> None:
    b = tl.program_id(0).to(tl.int64)
    i, j = tl.program_id(1) * tile + tl.arange(0, tile), tl.program_id(2) * tile + tl.arange(0, tile)
    cells, inside = i[:, None] * size + j[None, :], (i[:, None] < size) & (j[None, :] < size)
    matrix = tl.load(transitions + cells, inside, float("-inf"))
    expected = tl.zeros([tile, tile], tl.float32)
    for t in range(1, tl.load(lengths + b).to(tl.int32)):
        row = b * length + t
        left = tl.load(alpha + (row - 1) * size + i, i < size, float("-inf")) - tl.load(norms + row)
        right = tl.load(ahead + row * size + j, j < size, float("-inf"))
        expected += tl.exp(left[:, None] + matrix + right[None, :])
    tl.atomic_add(counts + cells, expected * tl.load(weights + b), inside)


@triton.jit
def _viterbi(
    words: tl.tensor,
    transitions: tl.tensor,
    lengths: tl.tensor,
    best: tl.tensor,
    offsets: tl.tensor,
    labels: tl.tensor,
    length: tl.tensor,
    size: tl.tensor,
    tile: tl.constexpr,
    width: tl.constexpr,
) -> None:
    b = tl.program_id(0).to(tl.int64)
    row, count = b * length, tl.load(lengths + b).to(tl.int32)
    _walk(words + row * size, transitions, best + row * size, offsets + row, count, size, 1, True, tile)
    j = tl.arange(0, width)
    steps = tl.zeros([width], tl.float32)
    for t in range(count):
        at = (row + t) * size + j
        totals = steps + tl.load(words + at, j < size, float("-inf")) + tl.load(best + at, j < size, 0.0)
        label = tl.minimum(tl.argmax(totals, 0), size - 1)
        tl.store(labels + row + t, label.to(tl.int64))
        steps = tl.load(transitions + label * size + j, j < size, 0.0)
