"""Where the words stand among a batch's tokens. Models and decoders see words alone."""

import torch
from torch import Tensor

from hf_slu.core.crf.packing import Packing
from hf_slu.core.text.labels import IGNORED, OUTSIDE, LabelScheme

_LEAST_PROBABILITY = 1e-12


class Layout:
    """`words` packs the first token of each word that is read. Skipped punctuation gets its tag from its neighbours."""

    def __init__(self, attention_mask: Tensor, word_starts: Tensor | None, skip_mask: Tensor | None) -> None:
        present = attention_mask.bool()
        self.starts = present if word_starts is None else present & word_starts.bool()
        self.skipped = skip_mask.bool() if skip_mask is not None and skip_mask.any() else None
        self.read_tokens = present if self.skipped is None else present & ~self.skipped
        self.words = Packing(self.starts & self.read_tokens, trim=True)

    def with_skipped_words(self, paths: Tensor, scheme: LabelScheme) -> Tensor:
        """Paths over the words that were read, (batch, paths, width), to paths over all words."""
        every = Packing(self.starts, trim=True)
        if self.skipped is not None:
            places = every.pack(self._read_before())[:, None].expand(-1, paths.shape[1], -1)
            following = torch.nn.functional.pad(paths, (0, 1), value=IGNORED).gather(2, places)
            filled = torch.where(every.pack(self.skipped)[:, None], _bridge(following, scheme), following)
            missing = (paths[..., :1] == IGNORED) & (self.words.lengths > 0)[:, None, None]
            paths = filled.masked_fill(~every.mask[:, None] | missing, IGNORED)
        return paths if every.lengths.any() else paths[..., :0]

    def token_logits(self, path: Tensor, marginals: Tensor, scheme: LabelScheme) -> Tensor:
        """Log-probabilities for each token, (batch, tokens, labels), whose argmax is the decoded path.

        The decoded label keeps its marginal probability. Where another label's is as high, the others share the
        rest equally. A word's later subwords continue its span.
        """
        num_labels = marginals.shape[2]
        chosen = torch.nn.functional.one_hot(path.clamp(min=0), num_labels).bool()
        own = marginals.gather(2, path.clamp(min=0)[..., None]).clamp(min=min(1, 1.01 / num_labels))
        others = marginals.masked_fill(chosen, 0)
        outranked = (others.amax(2, keepdim=True) > 0.999 * own) | ~self.words.mask[..., None]
        words = torch.where(chosen, own, torch.where(outranked, (1 - own) / max(1, num_labels - 1), others))

        rows = torch.arange(len(path), device=path.device)[:, None]
        word = (self.words.kept.cumsum(1) - 1).clamp(min=0)
        tokens = words[rows, word]
        inside = torch.tensor(scheme.inside_ids, device=path.device)
        continued = torch.where(inside >= 0, inside, torch.arange(num_labels, device=path.device))
        # Swapping the decoded label with its `I-` label leaves the decoded label the likeliest.
        label = path.clamp(min=0)[rows, word][..., None]
        target = torch.where(self.starts[..., None], label, continued[label])
        tokens = tokens.scatter(2, label, tokens.gather(2, target)).scatter(2, target, tokens.gather(2, label))
        if self.skipped is not None:
            following = torch.nn.functional.pad(path, (0, 1), value=IGNORED).gather(1, self._read_before())
            certain = torch.nn.functional.one_hot(_bridge(following, scheme), num_labels)
            tokens = torch.where(self.skipped[..., None], certain, tokens)
        return tokens.clamp(min=_LEAST_PROBABILITY).log()

    def _read_before(self) -> Tensor:
        return self.words.kept.cumsum(1) - self.words.kept.long()


def _bridge(following: Tensor, scheme: LabelScheme) -> Tensor:
    """Skipped punctuation is inside a slot only if the slot goes on after it."""
    goes_on = ~torch.from_numpy(scheme.allowed_start).to(following.device)[following.clamp(min=0)] & (following >= 0)
    return torch.where(goes_on, following, scheme.ids[OUTSIDE])
