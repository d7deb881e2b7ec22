"""Run under `accelerate launch` by test_distributed.py: each job in a JSON file is one call of `hf_slu.train`."""

import json
import sys
from pathlib import Path

import torch
from transformers import TrainerCallback

import hf_slu


class Coins(TrainerCallback):
    def on_step_begin(self, *args, **kwargs):
        with torch.random.fork_rng():
            self.drawn = torch.rand(4).tolist()


def run(flags):
    coins = Coins()
    trainer = hf_slu.train(callbacks=[coins], **flags)
    output = trainer.predict(hf_slu.load_corpus(flags["validation_file"])["train"])
    return {
        "world_size": trainer.args.world_size,
        "coins": coins.drawn,
        "labels": trainer.model.config.labels,
        "vocabulary": trainer.processing_class.get_vocab(),
        "paths": [[label for label in path if label != -100] for path in output.predictions[0].tolist()],
        "metrics": {
            name: value for name, value in output.metrics.items() if "time" not in name and "second" not in name
        },
    }


if __name__ == "__main__":
    jobs = Path(sys.argv[1])
    results = {name: run(flags) for name, flags in json.loads(jobs.read_text()).items()}
    jobs.with_name(f"rank-{torch.distributed.get_rank()}.json").write_text(json.dumps(results))
    torch.distributed.destroy_process_group()
