"""Whether a text that follows a call is a reply to it, or a request of its own."""

from collections.abc import Container

import numpy as np

from hf_slu.assistant.calls.reply_purpose import opening_cue
from hf_slu.assistant.intents.command_spans import AGAIN
from hf_slu.assistant.tagging.assistant_text import AssistantText
from hf_slu.assistant.tagging.batch_intents import LEAST_REQUEST_PROBABILITY, BatchIntents
from hf_slu.assistant.values.replies import small_words

# Another tool must be this likely to change the topic, since an answer often has words of other tools' examples.
_UNMISTAKABLE = 0.93
_CERTAIN_LOGIT = 12.0  # of the previous call's tool, in a reply; every other intent gets its negative


def read_follow_up(intents: BatchIntents, row: int, free_text_label: str | None) -> None:
    """Mark the text as a reply if it is one, and give its first command the previous call's tool.

    It is a reply if it leaves out the request, or if it is no request and the call lacks something. If the call lacks
    free text, which `free_text_label` says, all of the text is the reply. An unmistakable request for another tool is
    never a reply.
    """
    text = intents.texts[row]
    previous = text.item.previous.addressed[0]
    is_previous_tool = np.array(intents.names) == previous.tool.name
    index = intents.indices_by_row[row][0]
    span = intents.spans[index]

    # A cue such as `make that` does not say what the text is about. Nor can the network's head be asked, since it was
    # told of the previous call.
    _, cue_end = text.read_range(0, opening_cue(text.sentence.words, text.languages))
    logits = intents.logits_from(index, cue_end if span.start < cue_end < span.end else span.start)
    probabilities = intents.scorer.probabilities(logits)
    is_only_values = _is_only_values(text, cue_end, previous.tool.arguments)
    if probabilities[~is_previous_tool].max(initial=0) >= _UNMISTAKABLE and not is_only_values:
        intents.logits[index] = logits
        return

    if free_text_label is not None:
        text.dictated = free_text_label
        intents.join_spans(row)
    is_no_request = is_only_values or probabilities.max() < LEAST_REQUEST_PROBABILITY
    text.continues = intents.spans[index].kind == AGAIN or bool(previous.missing and is_no_request)
    if text.continues:
        text.expected = (*text.expected, *text.item.previous.expected_labels())
        intents.logits[index] = np.where(is_previous_tool, _CERTAIN_LOGIT, -_CERTAIN_LOGIT)


def _is_only_values(text: AssistantText, start: int, labels: Container[str]) -> bool:
    """Whether the words from `start` on are typed phrases or listed values of these labels, with only small words."""
    values = [*(match for match in text.candidates.matches if match.label in labels), *text.candidates.phrases]
    in_values = {position for value in values for position in range(*text.read_range(value.start, value.end))}
    if not in_values:
        return False
    ignored = small_words(text.languages)
    others = (word for position, word in enumerate(text.read_words) if position >= start and position not in in_values)
    return all(word.lower() in ignored or not word.isalnum() for word in others)
