"""Fused CUDA kernels, where one launch covers every word of every sequence. `reference.py` defines what they compute.

They work in log space (Noravesh, eq. 2.3 to 2.5), renormalised at each word, in O(batch x length x labels^2). One
program takes one sequence, and walks the transition matrix in square tiles. Inside a kernel, a tensor argument is a
pointer, `t` counts words, `i` previous labels and `j` next labels.
"""

import torch
from torch import Tensor

from hf_slu.core.crf.reference import Posteriors, Scores
from hf_slu.core.text.labels import IGNORED

try:  # inside `try`, or transformers would require Triton of everyone who loads a saved model
    import triton
    import triton.language as tl
except ImportError as error:
    raise ImportError("The CRF's CUDA kernels need Triton.") from error

_SMALLEST_TILE = 16  # so that all small label sets share one compiled kernel
_LARGEST_TILE = 128  # it bounds the registers that one program needs
_LARGEST_OFFSET = 64  # float32 loses digits on larger scores, so those sequences are redone in float64


def forward_backward(scores: Scores) -> Posteriors:
    """Run the forward and the backward pass side by side, in one launch."""
    batch, length, num_labels = scores.emissions.shape
    tile = _tile_size(num_labels)
    padding = ~scores.mask[..., None]  # (batch, length, 1)
    boundaries = scores.boundary_scores()
    word_shifts = (scores.emissions + boundaries).amax(-1, keepdim=True).nan_to_num(torch.nan, neginf=0)
    word_scores = (scores.emissions - word_shifts + boundaries).masked_fill(padding, 0).contiguous()
    transitions = scores.transitions.contiguous()
    messages = word_scores.new_zeros(2, batch, length, num_labels)  # from the words before, and from the words after
    offsets = word_scores.new_zeros(2, batch, length)  # what was taken from each message to renormalise it
    _sweep[batch, 2](word_scores, transitions, scores.lengths, messages, offsets, batch, length, num_labels, tile)

    forward_messages, beta = messages
    forward_offsets = offsets[0]
    alpha = forward_messages + word_scores  # (batch, length, labels), as are the next two
    ahead = beta + word_scores
    joint = alpha + beta
    marginals = joint.softmax(-1).masked_fill(padding, 0)

    rows = torch.arange(batch, device=alpha.device)
    final_totals = alpha[rows, (scores.lengths - 1).clamp(min=0)].logsumexp(-1)  # (batch,)
    word_terms = forward_offsets.double() + word_shifts.masked_fill(padding, 0)[..., 0]  # (batch, length)
    log_partition = (word_terms.sum(1) + final_totals).masked_fill(scores.lengths == 0, 0)
    inexact = (offsets.abs().amax((0, 2)) > _LARGEST_OFFSET) | (final_totals.abs() > _LARGEST_OFFSET)

    def log_alpha(rows: Tensor, positions: Tensor) -> Tensor:
        return alpha[rows, positions]

    def transition_counts(sequence_weights: Tensor) -> Tensor:
        # What the pairs that end at each word sum to, in the scale of `alpha` before it and of `ahead` on it.
        norms = (joint.logsumexp(-1) + forward_offsets).contiguous()  # (batch, length)
        counts = torch.zeros_like(transitions)
        lengths = scores.lengths.masked_fill(inexact, 0)
        weights = sequence_weights.contiguous()
        num_tiles = triton.cdiv(num_labels, tile)
        grid = (batch, num_tiles, num_tiles)
        _count_transitions[grid](alpha, ahead, norms, transitions, lengths, weights, counts, length, num_labels, tile)
        return counts

    return Posteriors(log_partition, marginals, log_alpha, transition_counts, inexact)


def viterbi(scores: Scores) -> tuple[Tensor, Tensor]:
    """Return the best path, (batch, length), and whether its score is finite, (batch,)."""
    batch, length, num_labels = scores.emissions.shape
    word_scores = scores.word_scores().contiguous()
    transitions = scores.transitions.contiguous()
    completions = torch.zeros_like(word_scores)  # the best score of what follows each word and label
    offsets = word_scores.new_zeros(batch, length)
    labels = scores.lengths.new_full((batch, length), IGNORED)
    tile = _tile_size(num_labels)
    width = triton.next_power_of_2(num_labels)
    grid = (batch,)
    _viterbi[grid](
        word_scores, transitions, scores.lengths, completions, offsets, labels, length, num_labels, tile, width
    )
    return labels, (completions + word_scores).amax(-1).isfinite().all(1)


def _tile_size(num_labels: int) -> int:
    return min(_LARGEST_TILE, max(_SMALLEST_TILE, triton.next_power_of_2(num_labels)))


@triton.jit
def _pass_messages(
    word_scores: tl.tensor,  # (length, labels), of one sequence
    transitions: tl.tensor,  # (labels, labels)
    messages: tl.tensor,  # (length, labels), written
    offsets: tl.tensor,  # (length,), written
    num_words: tl.tensor,
    num_labels: tl.tensor,
    is_backward: tl.tensor,
    maximise: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """Pass messages along one sequence, in one direction. With s the word that comes before t in that direction:

    messages[t, j] = reduce_i(messages[s, i] + word_scores[s, i] + transition(i, j)) - offsets[t]

    The reduction is the maximum with `maximise`, and otherwise a log-sum-exp that is updated tile by tile.
    """
    lanes = tl.arange(0, tile)
    # Going backwards reads the transition matrix transposed.
    source_stride = tl.where(is_backward, 1, num_labels)
    target_stride = tl.where(is_backward, num_labels, 1)
    for step in range(1, num_words):
        t = tl.where(is_backward, num_words - 1 - step, step)
        s = tl.where(is_backward, t + 1, t - 1)

        highest_sources = tl.full([tile], float("-inf"), tl.float32)
        for first_source in range(0, num_labels, tile):
            sources = _load_sources(messages, word_scores, s, first_source + lanes, num_labels)
            highest_sources = tl.maximum(highest_sources, sources)
        offset = tl.max(highest_sources, 0)
        offset = tl.where(offset == float("-inf"), 0.0, offset)
        tl.store(offsets + t, offset)

        for first_target in range(0, num_labels, tile):
            j = first_target + lanes
            highest = tl.full([tile], float("-inf"), tl.float32)
            mass = tl.zeros([tile], tl.float32)  # the sum so far of exp(pair - highest)
            for first_source in range(0, num_labels, tile):
                i = first_source + lanes
                sources = _load_sources(messages, word_scores, s, i, num_labels)
                cells = i[:, None] * source_stride + j[None, :] * target_stride
                in_matrix = (i[:, None] < num_labels) & (j[None, :] < num_labels)
                pairs = (sources - offset)[:, None] + tl.load(transitions + cells, in_matrix, float("-inf"))
                new_highest = tl.maximum(highest, tl.max(pairs, 0))
                if not maximise:
                    base = tl.where(new_highest == float("-inf"), 0.0, new_highest)
                    mass = mass * tl.exp(highest - base) + tl.sum(tl.exp(pairs - base[None, :]), 0)
                highest = new_highest
            if not maximise:
                highest += tl.log(mass)
            tl.store(messages + t * num_labels + j, highest, j < num_labels)
        tl.debug_barrier()  # the next step reads what all threads have just written


@triton.jit
def _load_sources(
    messages: tl.tensor, word_scores: tl.tensor, s: tl.tensor, i: tl.tensor, num_labels: tl.tensor
) -> tl.tensor:
    """Return `messages[s, i] + word_scores[s, i]` for a tile of labels, with -inf past the last label."""
    cells = s * num_labels + i
    return tl.load(messages + cells, i < num_labels, float("-inf")) + tl.load(word_scores + cells, i < num_labels, 0.0)


@triton.jit
def _sweep(
    word_scores: tl.tensor,  # (batch, length, labels)
    transitions: tl.tensor,  # (labels, labels)
    lengths: tl.tensor,  # (batch,)
    messages: tl.tensor,  # (2, batch, length, labels), written
    offsets: tl.tensor,  # (2, batch, length), written
    batch: tl.tensor,
    length: tl.tensor,
    num_labels: tl.tensor,
    tile: tl.constexpr,
) -> None:
    """One program takes one sequence, forwards or backwards."""
    sequence = tl.program_id(0).to(tl.int64)
    direction = tl.program_id(1)
    first_row = (direction * batch + sequence) * length
    _pass_messages(
        word_scores + sequence * length * num_labels,
        transitions,
        messages + first_row * num_labels,
        offsets + first_row,
        tl.load(lengths + sequence).to(tl.int32),
        num_labels,
        is_backward=direction == 1,
        maximise=False,
        tile=tile,
    )


@triton.jit
def _count_transitions(
    alpha: tl.tensor,  # (batch, length, labels)
    ahead: tl.tensor,  # (batch, length, labels)
    norms: tl.tensor,  # (batch, length)
    transitions: tl.tensor,  # (labels, labels)
    lengths: tl.tensor,  # (batch,)
    sequence_weights: tl.tensor,  # (batch,)
    counts: tl.tensor,  # (labels, labels), added to
    length: tl.tensor,
    num_labels: tl.tensor,
    tile: tl.constexpr,
) -> None:
    """One program adds one sequence's expected counts to one tile of the matrix."""
    sequence = tl.program_id(0).to(tl.int64)
    i = tl.program_id(1) * tile + tl.arange(0, tile)
    j = tl.program_id(2) * tile + tl.arange(0, tile)
    cells = i[:, None] * num_labels + j[None, :]
    in_matrix = (i[:, None] < num_labels) & (j[None, :] < num_labels)
    transition_scores = tl.load(transitions + cells, in_matrix, float("-inf"))
    expected_counts = tl.zeros([tile, tile], tl.float32)
    for t in range(1, tl.load(lengths + sequence).to(tl.int32)):
        row = sequence * length + t
        sources = tl.load(alpha + (row - 1) * num_labels + i, i < num_labels, float("-inf")) - tl.load(norms + row)
        targets = tl.load(ahead + row * num_labels + j, j < num_labels, float("-inf"))
        expected_counts += tl.exp(sources[:, None] + transition_scores + targets[None, :])
    tl.atomic_add(counts + cells, expected_counts * tl.load(sequence_weights + sequence), in_matrix)


@triton.jit
def _viterbi(
    word_scores: tl.tensor,  # (batch, length, labels)
    transitions: tl.tensor,  # (labels, labels)
    lengths: tl.tensor,  # (batch,)
    completions: tl.tensor,  # (batch, length, labels), written
    offsets: tl.tensor,  # (batch, length), written
    labels: tl.tensor,  # (batch, length), written
    length: tl.tensor,
    num_labels: tl.tensor,
    tile: tl.constexpr,
    width: tl.constexpr,  # a power of two that holds all the labels
) -> None:
    """One program takes one sequence. It finds the best completions backwards, and reads off the path forwards."""
    sequence = tl.program_id(0).to(tl.int64)
    first_row = sequence * length
    num_words = tl.load(lengths + sequence).to(tl.int32)
    _pass_messages(
        word_scores + first_row * num_labels,
        transitions,
        completions + first_row * num_labels,
        offsets + first_row,
        num_words,
        num_labels,
        is_backward=True,
        maximise=True,
        tile=tile,
    )
    j = tl.arange(0, width)
    is_label = j < num_labels
    transition_scores = tl.zeros([width], tl.float32)  # from the label that was chosen last
    for t in range(num_words):
        cells = (first_row + t) * num_labels + j
        totals = transition_scores + tl.load(word_scores + cells, is_label, float("-inf"))
        totals += tl.load(completions + cells, is_label, 0.0)
        label = tl.minimum(tl.argmax(totals, 0), num_labels - 1)
        tl.store(labels + first_row + t, label.to(tl.int64))
        transition_scores = tl.load(transitions + label * num_labels + j, is_label, 0.0)
