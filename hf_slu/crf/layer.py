"""A linear-chain conditional random field, for use on top of any encoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hf_slu.crf.beam_search import Paths
from hf_slu.crf.distribution import CrfDistribution
from hf_slu.crf.packing import Packing
from hf_slu.crf.reference import Scores
from hf_slu.text.labels import IGNORED, LabelScheme


class CRF(nn.Module):
    """A linear-chain CRF with exact inference under hard constraints (Noravesh, eq. 2.1 to 2.5).

    Every method takes `emissions` of shape (batch, length, num_labels) and:

    - `mask`, (batch, length). A masked position is left out of the chain wherever it stands, and its neighbours
      are joined. What it holds is never read.
    - `allowed_labels`, boolean and broadcastable to the emissions: the labels that each position may take.

    Args:
        num_labels: The number of labels.
        allowed_transitions: Boolean (num_labels, num_labels), indexed [from, to]. Other transitions are impossible.
        allowed_start: Boolean (num_labels,), the labels that may begin a sequence.
        allowed_end: Boolean (num_labels,), the labels that may end one.
        backend: "torch", "numba" or "triton". By default `HF_SLU_CRF_BACKEND`, or else numba where it can run.

    Example:
        >>> crf = CRF.from_labels(["O", "B-city", "I-city"])
        >>> crf.decode(torch.tensor([[[0.0, 1.0, 9.0], [0.0, 0.0, 9.0]]]))
        tensor([[1, 2]])
    """

    allowed_transitions: Tensor | None
    allowed_start: Tensor | None
    allowed_end: Tensor | None

    def __init__(
        self,
        num_labels: int,
        allowed_transitions: Tensor | None = None,
        *,
        allowed_start: Tensor | None = None,
        allowed_end: Tensor | None = None,
        backend: str | None = None,
    ) -> None:
        super().__init__()
        if num_labels < 1:
            raise ValueError(f"num_labels must be at least 1; got {num_labels}.")
        self.num_labels = num_labels
        self.backend = backend
        self.transitions = nn.Parameter(torch.zeros(num_labels, num_labels))
        self.start_transitions = nn.Parameter(torch.zeros(num_labels))
        self.end_transitions = nn.Parameter(torch.zeros(num_labels))
        for name, allowed, shape in (
            ("allowed_transitions", allowed_transitions, (num_labels, num_labels)),
            ("allowed_start", allowed_start, (num_labels,)),
            ("allowed_end", allowed_end, (num_labels,)),
        ):
            if allowed is not None:
                allowed = torch.as_tensor(allowed).clone()
                if allowed.dtype != torch.bool or allowed.shape != shape:
                    raise ValueError(f"{name} must be boolean with shape {shape}; got {_describe(allowed)}.")
            self.register_buffer(name, allowed)

    @classmethod
    def from_labels(cls, labels: Sequence[str], *, backend: str | None = None) -> "CRF":
        """A CRF in which `I-x` follows only `B-x` or `I-x`. Labels that are not BIO get no constraints."""
        scheme = LabelScheme(labels)
        if not scheme.has_spans:
            return cls(len(labels), backend=backend)
        transitions, start = map(torch.from_numpy, (scheme.allowed_transitions, scheme.allowed_start))
        return cls(len(labels), transitions, allowed_start=start, backend=backend)

    def forward(
        self,
        emissions: Tensor,
        labels: Tensor | None = None,
        mask: Tensor | None = None,
        *,
        allowed_labels: Tensor | None = None,
    ) -> Tensor:
        """The negative log-likelihood of each sequence, shape (batch,).

        Give either `labels`, (batch, length), where -100 masks a position, or `allowed_labels` for partly labelled
        data: the likelihood then sums over every path that they allow.
        """
        if (labels is None) == (allowed_labels is None):
            raise ValueError("Give either labels or allowed_labels.")
        return self._loss(emissions, labels, mask, allowed_labels)

    def decode(self, emissions: Tensor, mask: Tensor | None = None, *, allowed_labels: Tensor | None = None) -> Tensor:
        """The best labels, (batch, length), with -100 where masked."""
        chain, packing = self._chain(emissions, mask, allowed_labels)
        return packing.unpack(chain.best(), IGNORED) if packing else chain.best()

    def marginals(
        self, emissions: Tensor, mask: Tensor | None = None, *, allowed_labels: Tensor | None = None
    ) -> Tensor:
        """The probability of each label at each position, (batch, length, num_labels), with 0 where masked."""
        chain, packing = self._chain(emissions, mask, allowed_labels)
        return packing.unpack(chain.marginals(), 0) if packing else chain.marginals()

    def top_k(
        self, emissions: Tensor, k: int, mask: Tensor | None = None, *, allowed_labels: Tensor | None = None
    ) -> Paths:
        """The k best paths: labels (batch, k, length) and log-probabilities (batch, k), -inf where paths run out."""
        if k < 1:
            raise ValueError(f"k must be at least 1; got {k}.")
        chain, packing = self._chain(emissions, mask, allowed_labels)
        labels, log_probabilities = chain.top_k(k)
        return Paths(packing.unpack(labels.mT, IGNORED).mT if packing else labels, log_probabilities)

    def span_probabilities(
        self, emissions: Tensor, spans: Tensor, mask: Tensor | None = None, *, allowed_labels: Tensor | None = None
    ) -> Tensor:
        """The probability of each exact span, shape (spans,).

        A row of `spans` is (sequence, start, end, first label, inside label), with `end` exclusive. The span holds
        when it has the first label and then the inside label, and the position after it lacks the inside label.
        An inside label of -1 stands for one that does not exist, so such a span is one position long.
        """
        chain, packing = self._chain(emissions, mask, allowed_labels)
        spans = torch.as_tensor(spans, dtype=torch.long, device=emissions.device).reshape(-1, 5).clone()
        rows, starts, ends, _, inside = spans.T
        limits = spans.new_tensor([len(emissions), emissions.shape[1], emissions.shape[1] + 1, *[self.num_labels] * 2])
        if ((spans >= limits).any(1) | (spans[:, :4] < 0).any(1) | (starts >= ends)).any():
            raise ValueError(f"A span is empty or out of range for emissions of shape {tuple(emissions.shape)}.")
        if packing:
            if not packing.kept[rows, starts].all():
                raise ValueError("A span starts on a masked position.")
            before = nn.functional.pad(packing.kept.cumsum(1), (1, 0))
            spans[:, 1], spans[:, 2] = before[rows, starts], before[rows, ends]
        return chain.span_probabilities(spans) * ((inside >= 0) | (ends - starts == 1))

    def negative_log_likelihood(
        self, emissions: Tensor, labels: Tensor, mask: Tensor | None = None, *, temperature: float = 1.0
    ) -> Tensor:
        """The loss of fully labelled sequences, (batch,), with every score divided by `temperature`."""
        return self._loss(emissions, labels, mask, None, temperature)

    def distribution(
        self,
        emissions: Tensor,
        mask: Tensor | None = None,
        *,
        allowed_labels: Tensor | None = None,
        temperature: float = 1.0,
    ) -> CrfDistribution:
        """The distribution over the label paths of the unmasked positions, which are moved to the front of each row."""
        return self._chain(emissions, mask, allowed_labels, temperature)[0]

    def extra_repr(self) -> str:
        return f"num_labels={self.num_labels}"

    def _loss(
        self,
        emissions: Tensor,
        labels: Tensor | None,
        mask: Tensor | None,
        allowed_labels: Tensor | None = None,
        temperature: float = 1.0,
    ) -> Tensor:
        if labels is None:
            partial, _ = self._chain(emissions, mask, allowed_labels)
            partial.require_a_path()
            chain, _ = self._chain(emissions, mask)
            return (chain.loss() - partial.loss()).to(chain.scores.emissions.dtype)
        self._check_emissions(emissions)
        if labels.shape != emissions.shape[:2] or labels.is_floating_point():
            raise ValueError(f"labels must be integers of shape {tuple(emissions.shape[:2])}; got {_describe(labels)}.")
        kept = labels != IGNORED if mask is None else (labels != IGNORED) & _checked_mask(mask, emissions)
        chain, packing = self._chain(emissions, None if kept.all() else kept, None, temperature)
        labels = packing.pack(labels.long()).masked_fill(~packing.mask, IGNORED) if packing else labels.long()
        if labels.numel():
            low, high = (labels.masked_fill(~packing.mask, 0) if packing else labels).aminmax()
            if low < 0 or high >= self.num_labels:
                raise ValueError(f"Labels run from 0 to {self.num_labels - 1}; got {int(low if low < 0 else high)}.")
        loss = chain.loss(labels)
        if not loss.isfinite().all():
            self._explain_forbidden(labels)
        return loss.to(chain.scores.emissions.dtype)

    def _chain(
        self, emissions: Tensor, mask: Tensor | None, allowed_labels: Tensor | None = None, temperature: float = 1.0
    ) -> tuple[CrfDistribution, Packing | None]:
        self._check_emissions(emissions)
        batch, length, _ = emissions.shape
        dtype = torch.float64 if torch.float64 in (emissions.dtype, self.transitions.dtype) else torch.float32

        def constrained(scores: Tensor, allowed: Tensor | None) -> Tensor:
            scores = scores if scores.dtype == dtype else scores.to(dtype)
            scores = scores if temperature == 1 else scores / temperature
            return scores if allowed is None else torch.where(allowed.bool(), scores, -torch.inf)

        if allowed_labels is not None:
            sizes = zip(allowed_labels.shape[::-1], emissions.shape[::-1], strict=False)
            if allowed_labels.dtype != torch.bool or any(size not in (1, full) for size, full in sizes):
                expected = f"boolean and broadcast to {tuple(emissions.shape)}"
                raise ValueError(f"allowed_labels must be {expected}; got {_describe(allowed_labels)}.")
        emissions = constrained(emissions, allowed_labels)
        if mask is None and length == 0:
            mask = emissions.new_zeros(batch, 0)
        packing = None if mask is None else Packing(_checked_mask(mask, emissions))
        scores = Scores(
            packing.pack(emissions) if packing else emissions,
            packing.lengths if packing else torch.full((batch,), length, device=emissions.device),
            constrained(self.transitions, self.allowed_transitions),
            constrained(self.start_transitions, self.allowed_start),
            constrained(self.end_transitions, self.allowed_end),
        )
        return CrfDistribution(scores, self.backend), packing

    def _check_emissions(self, emissions: Tensor) -> None:
        if emissions.dim() != 3 or emissions.shape[2] != self.num_labels:
            raise ValueError(
                f"emissions must have shape (batch, length, {self.num_labels}); got {_describe(emissions)}."
            )

    def _explain_forbidden(self, labels: Tensor) -> None:
        for row, padded in enumerate(labels.tolist()):
            path = [label for label in padded if label != IGNORED]
            for step, label in enumerate(path):
                fault = None
                if step == 0 and self.allowed_start is not None and not self.allowed_start[label]:
                    fault = f"starts with label {label}"
                elif (
                    step
                    and self.allowed_transitions is not None
                    and not self.allowed_transitions[path[step - 1], label]
                ):
                    fault = f"goes from label {path[step - 1]} to label {label} at its unmasked position {step}"
                elif step == len(path) - 1 and self.allowed_end is not None and not self.allowed_end[label]:
                    fault = f"ends with label {label}"
                if fault:
                    raise ValueError(f"The gold path of sequence {row} {fault}, which the constraints forbid.")


def _checked_mask(mask: Tensor, emissions: Tensor) -> Tensor:
    if mask.shape != emissions.shape[:2]:
        raise ValueError(f"mask must have shape {tuple(emissions.shape[:2])}; got {_describe(mask)}.")
    return mask.bool()


def _describe(tensor: Tensor) -> str:
    return f"{str(tensor.dtype).removeprefix('torch.')} of shape {tuple(tensor.shape)}"
