"""Turning the span schemes that files use (IOB1, IOB2, BIOES, BILOU) into IOB2."""

import re
import sys
from collections import Counter
from collections.abc import Sequence

from hf_slu.text.labels import OUTSIDE

_SPAN_TAG = re.compile(r"O|[BIESLUM]-.+", re.DOTALL)


def is_span_tag(tag: str) -> bool:
    return _SPAN_TAG.fullmatch(tag) is not None


def marks_spans(counts: Counter[str]) -> bool:
    """Whether a file's tags are meant as spans, even if some are mistyped."""
    fitting = sum(count for tag, count in counts.items() if is_span_tag(tag))
    return fitting == counts.total() or (
        any(tag[:2] in ("B-", "I-") for tag in counts) and 2 * fitting > counts.total()
    )


def to_iob2(tags: Sequence[str]) -> list[str]:
    converted, open_name = [], None
    for tag in tags:
        if tag == OUTSIDE:
            converted.append(OUTSIDE)
            open_name = None
            continue
        prefix, name = tag[0], tag[2:]
        converted.append(sys.intern(f"I-{name}" if prefix in "IELM" and name == open_name else f"B-{name}"))
        open_name = name if prefix in "BIM" else None
    return converted
