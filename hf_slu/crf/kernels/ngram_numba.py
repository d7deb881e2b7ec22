"""The cosines between sentences' n-grams and the intent kernel's centres. `IntentKernel.cosines` defines them."""

import math

import numpy as np

from hf_slu.crf.kernels.simd import Array, helper, kernel

_EDGE = 32
_HASH_PRIME = 2**31 - 1


@kernel
def ngram_cosines(
    char_ids: Array,
    word_starts: Array,
    is_letter: Array,
    shifts: Array,
    multipliers: Array,
    rarity: Array,
    shares: Array,
    firsts: Array,
    centres: Array,
    weights: Array,
    found: Array,
    is_found: Array,
    spaced: Array,
    cosines: Array,
) -> None:
    """The centres that have a bucket stand in `centres` from `firsts[bucket]` on. `found` to `spaced` are scratch."""
    block, last = len(rarity) // 2, len(shifts) - 1
    for row in range(len(char_ids)):
        count, before, has_words = 0, 0, False
        for token in range(char_ids.shape[1]):
            word = char_ids[row, token]
            if not word_starts[row, token] or not is_letter[min(word[0], last)]:
                continue
            length, own = 0, 0
            while length < len(word) and word[length]:
                spaced[length + 1] = word[length] + shifts[min(word[length], last)]
                own += spaced[length + 1] * multipliers[length]
                length += 1
            spaced[0] = spaced[length + 1] = _EDGE
            for start in range(length + 1):
                total = spaced[start] * multipliers[0]
                for size in range(1, min(4, length + 2 - start)):
                    total += spaced[start + size] * multipliers[size]
                    count = _add(total % block, found, is_found, count)
            own %= _HASH_PRIME
            count = _add((before * multipliers[1] + own) % block + block, found, is_found, count)
            before, has_words = own, True
        if has_words:
            count = _add(before * multipliers[1] % block + block, found, is_found, count)

        of_characters = of_pairs = 0.0
        for bucket in found[:count]:
            of_characters += rarity[bucket] ** 2 * (bucket < block)
            of_pairs += rarity[bucket] ** 2 * (bucket >= block)
        sums = cosines[row]
        for bucket in found[:count]:
            scale = shares[0] / of_characters if bucket < block else shares[1] / of_pairs
            is_found[bucket], weight = False, np.float32(rarity[bucket] * math.sqrt(scale))
            for entry in range(firsts[bucket], firsts[bucket + 1]):
                sums[centres[entry]] += weight * weights[entry]


@helper
def _add(bucket: int, found: Array, is_found: Array, count: int) -> int:
    if is_found[bucket]:
        return count
    is_found[bucket], found[count] = True, bucket
    return count + 1
