"""What the Tagger asks of a network. Arrays are numpy's, and leave out the words that are skipped."""

from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple, Protocol

from hf_slu.assistant.intents.kernel import IntentKernel
from hf_slu.assistant.intents.scoring import IntentFacts
from hf_slu.assistant.intents.stretches import CommandScores
from hf_slu.core.text.arrays import Floats, Ints
from hf_slu.core.text.labels import LabelScheme

FEWEST_BEAMS_FOR_SCORES = 8  # one beam would call its every slot certain


class Facts(IntentFacts, Protocol):
    """The part of a model's config that tagging needs."""

    commands: bool
    tools: list[dict[str, Any]]
    patterned_slots: list[str]

    @property
    def model_type(self) -> str: ...


class Decoding(Protocol):
    """A distribution over the label paths of a batch. Paths hold -100 past a sentence's end."""

    def best(self) -> Ints:
        """(batch, words)"""

    def top_k(self, k: int) -> tuple[Ints, Floats]:
        """Paths, (batch, k, words), and their log-probabilities, (batch, k), which are -inf where paths run out."""

    def span_probabilities(self, spans: Ints) -> Floats:
        """For rows of (sentence, start, end, first label, inside label or -1), the probability of just that span."""

    def at_temperature(self, temperature: float) -> "Decoding": ...


class NetworkOutput(NamedTuple):
    # From a bias, the number of beams and the number of paths. The bias, (batch, words or 1, labels), is added to the
    # labels' scores, and with -inf forbids a label.
    decode: Callable[[Floats | None, int | None, int], Decoding]
    head_logits: Floats | None  # (batch, intents), or with commands (batch, words, intents); None if they have no share
    state_sums: Floats | None  # an encoder's, as `stretches.summary` takes them
    commands: CommandScores | None


class Backend(Protocol):
    @property
    def config(self) -> Facts: ...

    @property
    def scheme(self) -> LabelScheme: ...

    @property
    def seen_values(self) -> Container[int]:
        """The digests of the slot values in the training data."""

    @property
    def kernel(self) -> IntentKernel | None: ...

    def read(self, inputs: Mapping[str, Ints]) -> NetworkOutput: ...
