"""SetFit, run by measure_small_data.py in an environment of its own: a job on standard input, answers on the output."""

import json
import sys
import tempfile

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

_PAIRS_FOR_EACH_SENTENCE = 5  # positive, and as many negative. Its default is every pair, which takes days on a CPU.


def main() -> None:
    job, model = json.load(sys.stdin), SetFitModel.from_pretrained(sys.argv[1])
    rows = Dataset.from_dict({"text": job["texts"], "label": job["intents"]})
    with tempfile.TemporaryDirectory() as folder:
        args = TrainingArguments(folder, num_iterations=_PAIRS_FOR_EACH_SENTENCE, save_strategy="no", report_to="none")
        Trainer(model, args, rows).train()
    classes, probabilities = model.model_head.classes_, model.predict_proba(job["queries"], as_numpy=True)
    print("\n" + json.dumps([(str(classes[row.argmax()]), float(row.max())) for row in probabilities]))


if __name__ == "__main__":
    main()
