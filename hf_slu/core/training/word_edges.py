"""Training text is split exactly as tagging will split it."""

import logging
from collections.abc import Collection, Sequence

from hf_slu.core.data.utterance import Utterance
from hf_slu.core.text.alignment import character_spans
from hf_slu.core.text.counting import counted
from hf_slu.core.text.labels import OUTSIDE
from hf_slu.core.text.word_learning import with_slots
from hf_slu.core.text.word_settings import WordSettings
from hf_slu.core.text.words import WordSplitter, is_decoration

logger = logging.getLogger(__name__)
_SHOWN = 20


def with_slot_edges(settings: WordSettings, utterances: Sequence[Utterance]) -> WordSettings:
    """The settings, with what the slots teach about signs, emoji and the insides of words."""
    telling = (
        word
        for one in utterances
        if (is_bare := all(map(is_decoration, one.tokens))) or any(map(is_decoration, one.tokens))
        for word, tag in zip(one.tokens, one.tags, strict=True)
        if is_bare or tag != OUTSIDE
    )
    texts = ((one.text, [slot[:2] for slot in one.slots]) for one in utterances if one.slots is not None)
    if settings.known_punctuation is None:  # plain tags
        return settings
    return with_slots(settings, telling, texts)


def split_for_training(
    utterances: Sequence[Utterance], splitter: WordSplitter, labels: Collection[str] | None
) -> list[Utterance]:
    """The utterances as the model will see them. Each slot that its words cannot express is reported."""
    split, lost = [], []
    for given in utterances:
        one = given.split_by(splitter)
        if one.slots:
            expressed = character_spans(one.tags, one.sentence().offsets)
            lost += [(one, slot) for slot in one.slots if slot[:3] not in expressed]
        # A model that was built from the given words may lack an `I-` label that other words need.
        split.append(one if one is given or not labels or all(tag in labels for tag in one.tags) else given)
    if lost:
        shown = "".join(
            f"\n  {one.place}: {one.text[start:end]!r} ({label!r})" for one, (start, end, label, _) in lost[:_SHOWN]
        )
        logger.warning(
            f"The model cannot express {counted(len(lost), 'training slot')}, which end or begin inside a word in a "
            f"way that no rule covers. It learns the whole word instead:{shown}"
            + (f"\n  and {len(lost) - _SHOWN:,} more" if len(lost) > _SHOWN else "")
        )
    return split
