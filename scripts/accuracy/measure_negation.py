"""What the refusal of negated requests costs a model without commands, on texts that are all meant.

The cost is the share of the texts that get their right intent at the automatic threshold only without the detector.
"""

import argparse
from pathlib import Path

import hf_slu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="A model or an export with intents, trained without --commands.")
    parser.add_argument("test_file", type=Path)
    options = parser.parse_args()
    nlu = hf_slu.load(options.model, threshold="auto")
    kernel = nlu.backend.kernel
    if kernel is None or kernel.negation is None:
        parser.error(f"{options.model} has no negation detector.")

    def missed(examples: list[tuple[str, str]]) -> list[tuple[str, str]]:
        results = nlu([text for text, _ in examples])
        return [
            (text, intent)
            for (text, intent), result in zip(examples, results, strict=True)
            if result["intent"]["label"] != intent
        ]

    rows = hf_slu.load_corpus(options.test_file)["train"]
    with_detector = missed([(row["text"], row["intent"]) for row in rows])
    kernel.negation = None
    lost = len(with_detector) - len(missed(with_detector))
    print(f"{options.model}: the detector costs {lost} of {len(rows)} texts, or {100 * lost / len(rows):.2f} points.")


if __name__ == "__main__":
    main()
