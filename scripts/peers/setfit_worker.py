"""SetFit, in an environment of its own. A line of standard input has the job, and each later line a list of texts.

The job's queries are answered together, and the later texts one at a time, for timing. Each gets a line of output.
"""

import json
import sys
import tempfile
from contextlib import redirect_stdout

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

_PAIRS_FOR_EACH_SENTENCE = 5  # positive, and as many negative. Its default is every pair, which takes days on a CPU.


def main() -> None:
    job = json.loads(input())
    rows = Dataset.from_dict({"text": job["texts"], "label": job["intents"]})
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        model = SetFitModel.from_pretrained(sys.argv[1], device=job.get("device"))
        limits = {"num_iterations": _PAIRS_FOR_EACH_SENTENCE, "max_steps": job.get("max_steps", -1)}
        Trainer(model, TrainingArguments(folder, save_strategy="no", report_to="none", **limits), rows).train()
    classes = model.model_head.classes_
    probabilities = model.predict_proba(job["queries"], as_numpy=True)
    print(json.dumps([(str(classes[row.argmax()]), float(row.max())) for row in probabilities]), flush=True)
    for line in sys.stdin:
        print(len([model.predict_proba([text], show_progress_bar=False) for text in json.loads(line)]), flush=True)


if __name__ == "__main__":
    main()
