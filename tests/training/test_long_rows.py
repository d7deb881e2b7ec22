"""One long row pads no batch of short ones."""

import pytest
import torch
from datasets import Dataset, DatasetDict
from tiny import row, travel_corpus, weights
from transformers import TrainerCallback

import hf_slu

LONG = 1200
EXACT = {"optim": "sgd", "max_steps": 1, "dropout": 0, "word_dropout": 0, "rare_word_dropout": 0}


class Sizes(TrainerCallback):
    def on_train_begin(self, args, state, control, model, **kwargs):
        self.seen = []
        model.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: self.seen.append(inputs[0].numel()))


def test_a_long_row_goes_alone_with_the_same_gradient_and_predictions(tiny_flags, tmp_path):
    short = list(travel_corpus()["train"])
    rows = Dataset.from_list([*short[:7], row("to oslo:to " * (LONG // 2), "flight"), *short[-8:]])
    flags = {**tiny_flags["lstm-crf"], **EXACT, "dataset": DatasetDict(train=rows, validation=rows)}
    sizes, outputs = Sizes(), []
    for size in (4, 16):
        flags.update(per_device_train_batch_size=size, per_device_eval_batch_size=size, slot_swap_probability=0)
        flags.update(gradient_accumulation_steps=16 // size, output_dir=tmp_path / str(size))
        outputs.append(hf_slu.train(**flags, callbacks=[sizes]).predict(rows))
    assert max(sizes.seen) == LONG
    torch.testing.assert_close(weights(tmp_path / "16"), weights(tmp_path / "4"), atol=2e-6, rtol=0)
    padded, parted = outputs
    torch.testing.assert_close((parted.predictions, parted.label_ids), (padded.predictions, padded.label_ids))
    assert parted.metrics["test_loss"] == pytest.approx(padded.metrics["test_loss"])
