"""English replies that give no value. To a model that never met them, `never mind` and `san remo` look alike."""

import re

_WORDS = frozenset(
    """
    a about actually again all and any anything anyway are ask back but bye can cancel cannot care changed d didn do
    does doesn don dont dunno else forget go goodbye hang have hello help hey hi hmm hold huh i idea im instead is it
    just know later leave let ll m matter maybe me mean mind moment my nah never nevermind no nope not nothing now nvm
    of oh ok okay on over pardon please question quit rather re really repeat s say scratch skip sorry start stop sure
    t thank thanks that the think this to uh um understand ve wait want what whatever why worries worry would yeah yes
    yet you
    """.split()  # noqa: SIM905
)


def is_non_answer(text: str) -> bool:
    words = re.findall(r"\w+", text.lower())
    return bool(words) and _WORDS.issuperset(words)
