"""A small generative model, tuned to write the calls of a text: its accuracy, and its time on one CPU thread.

Each `--data_dir` holds `tools.json`, `train.jsonl` and `SPLIT.jsonl`. The model reads the time and the text, and writes
`name(argument="value"), ...` greedily. It learns the tools from the rows, since their schemas would not fit its window.
Calls are compared as `hf-slu evaluate` compares them, and an answer that cannot be parsed is wrong. `writable` is the
share of texts whose right answer survives the model's tokenizer, and so its highest possible score.

One JSON line is printed for each folder, learning rate and seed. Choose the rate on the split `tuning`.
"""

import argparse
import json
import math
import random
import re
import time
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import fmean, median
from timeit import timeit
from typing import Any

import torch
import transformers
from safetensors.torch import load_model, save_model

import hf_slu
from hf_slu.assistant.calls.tools import Tool
from hf_slu.assistant.data.corpus import read_split
from hf_slu.assistant.data.read_options import ReadOptions
from hf_slu.assistant.data.tools.tool_file import read_tools
from hf_slu.assistant.evaluation.actions import NOTHING, Action, Actions, action_scores, actions_text, call_actions
from hf_slu.core.data.utterance import Utterance

SEQ2SEQ_RATE = 5e-4
CAUSAL_RATE = 1e-4
EPOCHS = 40
FEWEST_STEPS = 600
BATCH_SIZE = 16
_ANSWERED_AT_ONCE = 128
_NAME = re.compile(r"[\s,]*([^\s(),]+)\s*\(")
_KEY = re.compile(r"[\s,]*([^\s=(),]+)\s*=\s*")
_END = re.compile(r"\s*\)")


def parsed(answer: str) -> list[Action] | None:
    """Return the calls that an answer writes, or None if it is not well formed."""
    answer = answer.strip()
    position = 0
    calls = []
    while name := _NAME.match(answer, position):
        position = name.end()
        arguments = {}
        while key := _KEY.match(answer, position):
            try:
                arguments[key[1]], position = json.JSONDecoder().raw_decode(answer, key.end())
            except ValueError:
                return None
        end = _END.match(answer, position)
        if not end:
            return None
        position = end.end()
        calls.append(Action(name[1], arguments))
    return calls if (calls and position == len(answer)) or answer == NOTHING else None


def judged(row: Utterance, answer: str, tools: dict[str, Tool]) -> Actions:
    calls = parsed(answer)
    if calls is None:
        calls = [Action("", {})]  # which matches no gold call
    return call_actions(row, {"calls": [call._asdict() for call in calls]}, tools)


def target(row: Utterance) -> str:
    return actions_text(Action(*call) for call in row.calls or ())


class Writer:
    def __init__(self, name: str, now: str, train: list[Utterance]) -> None:
        self.is_seq2seq = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
        kind = transformers.AutoModelForSeq2SeqLM if self.is_seq2seq else transformers.AutoModelForCausalLM
        self.model = kind.from_pretrained(name, dtype=torch.float32)
        self.now = now
        self.tokenizer = tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        characters = sorted(set("".join(map(target, train))))  # T5 has no braces
        tokenizer.add_tokens([char for char in characters if tokenizer.unk_token_id in self.target_ids(char)[:-1]])
        if len(tokenizer) > self.model.get_input_embeddings().num_embeddings:
            self.model.resize_token_embeddings(len(tokenizer))

    def prompt_ids(self, row: Utterance) -> list[int]:
        now = datetime.fromisoformat(row.now or self.now)
        prompt = f"It is {now:%A %Y-%m-%d %H:%M}. Write the tool calls for this request: {row.text}"
        if self.tokenizer.chat_template:
            turns = [{"role": "user", "content": prompt}]
            prompt = self.tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
        elif not self.is_seq2seq:
            prompt += "\n"
        return self.tokenizer(prompt, add_special_tokens=self.is_seq2seq).input_ids

    def target_ids(self, text: str) -> list[int]:
        return [*self.tokenizer(text, add_special_tokens=False).input_ids, self.tokenizer.eos_token_id]

    def decoded(self, ids: list[int] | torch.Tensor) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)

    def padded(self, rows: list[list[int]], value: int, side: str = "right") -> torch.Tensor:
        tensors = list(map(torch.tensor, rows))
        return torch.nn.utils.rnn.pad_sequence(tensors, True, value, side).to(self.model.device)

    def inputs(self, rows: list[list[int]], side: str = "right") -> dict[str, torch.Tensor]:
        mask = self.padded([[1] * len(row) for row in rows], 0, side)
        return {"input_ids": self.padded(rows, self.tokenizer.pad_token_id, side), "attention_mask": mask}

    def tune(self, rows: list[Utterance], rate: float, steps: int, batch_size: int, bf16: bool) -> None:
        pairs = [(self.prompt_ids(row), self.target_ids(target(row))) for row in rows]
        if not self.is_seq2seq:
            pairs = [(prompt + answer, [-100] * len(prompt) + answer) for prompt, answer in pairs]
        optimizer = torch.optim.AdamW(self.model.train().parameters(), rate, fused=True)
        schedule = transformers.get_linear_schedule_with_warmup(optimizer, steps // 20, steps)
        waiting: list[tuple[list[int], list[int]]] = []
        for _ in range(steps):
            if len(waiting) < batch_size:
                waiting += random.sample(pairs, len(pairs))
            input_ids, labels = zip(*waiting[:batch_size], strict=True)
            del waiting[:batch_size]
            with torch.autocast(self.model.device.type, torch.bfloat16, bf16):
                loss = self.model(**self.inputs(list(input_ids)), labels=self.padded(list(labels), -100)).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        self.model.eval()

    def answers(self, rows: list[Utterance], most_tokens: int) -> list[str]:
        inputs = self.inputs(list(map(self.prompt_ids, rows)), "right" if self.is_seq2seq else "left")
        ends = {"eos_token_id": self.tokenizer.eos_token_id, "pad_token_id": self.tokenizer.pad_token_id}
        written = self.model.generate(**inputs, **ends, max_new_tokens=most_tokens, do_sample=False)
        return list(map(self.decoded, written[:, 0 if self.is_seq2seq else inputs["input_ids"].shape[1] :]))


def measure(folder: Path, rate: float | None, seed: int, flags: argparse.Namespace) -> dict[str, Any]:
    transformers.set_seed(seed)
    tools = read_tools(folder / "tools.json")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    train, test = (read_split(str(folder / f"{name}.jsonl"), name, ReadOptions()) for name in ("train", flags.split))
    test = test[: flags.most_texts]
    writer = Writer(flags.model, flags.now, train)
    rate = rate or (SEQ2SEQ_RATE if writer.is_seq2seq else CAUSAL_RATE)
    steps = flags.steps or max(FEWEST_STEPS, math.ceil(EPOCHS * len(train) / flags.batch_size))
    writer.model.to(device)
    kept = flags.models / f"{Path(flags.model).name}.{folder.name}.{rate}.{steps}x{flags.batch_size}.{seed}.safetensors"
    if kept.exists():
        load_model(writer.model.eval(), kept, device=device)
        seconds = None
    else:
        started = time.perf_counter()
        writer.tune(train, rate, steps, flags.batch_size, flags.bf16)
        seconds = time.perf_counter() - started
        flags.models.mkdir(parents=True, exist_ok=True)
        save_model(writer.model, str(kept))

    most_tokens = flags.most_tokens or 2 * max(len(writer.target_ids(target(row))) for row in train)
    answers = []
    for start in range(0, len(test), _ANSWERED_AT_ONCE):
        answers += writer.answers(test[start : start + _ANSWERED_AT_ONCE], most_tokens)
    scores = action_scores([judged(row, answer, tools) for row, answer in zip(test, answers, strict=True)], "call")

    threads = torch.get_num_threads()
    times = []
    ours = []
    torch.set_num_threads(1)
    writer.model.cpu()
    nlu = hf_slu.load(flags.beside, now=flags.now) if flags.beside else None
    for row in [test[0], *random.Random(0).sample(test, min(flags.timed, len(test)))] if flags.timed else ():
        times.append(timeit(partial(writer.answers, [row], most_tokens), number=1))
        if nlu:
            ours.append(timeit(partial(nlu, row.text), number=1))
    torch.set_num_threads(threads)
    return {
        "data": folder.name,
        "split": flags.split,
        "texts": len(test),
        "model": Path(flags.model).name,
        "parameters": writer.model.num_parameters(),
        "seed": seed,
        "learning_rate": rate,
        "steps": steps,
        "batch_size": flags.batch_size,
        **{name: scores[name] for name in ("call_accuracy", "wrong_actions")},
        "unparsed": fmean(parsed(answer) is None for answer in answers),
        "writable": fmean(judged(row, writer.decoded(writer.target_ids(target(row))), tools).is_right for row in test),
        "training_device": torch.cuda.get_device_name() if device == "cuda" else device,
        "training_seconds": seconds,
        "median_ms_on_one_cpu_thread": 1000 * median(times[1:]) if times else None,  # the first warms up
        "median_ms_beside_it": 1000 * median(ours[1:]) if ours else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data_dir", type=Path, nargs="+", required=True)
    parser.add_argument("--model", default="google/flan-t5-small", help="A Hub id or folder: seq2seq or causal.")
    parser.add_argument("--split", default="tuning")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--now", default="2019-03-01T09:00", help="For the rows that give no time.")
    rates = f"Default: {SEQ2SEQ_RATE}, or for a causal model {CAUSAL_RATE}."
    parser.add_argument("--learning_rates", type=float, nargs="+", default=[None], help=rates)
    parser.add_argument("--steps", type=int, help=f"Default: {EPOCHS} epochs, and at least {FEWEST_STEPS}.")
    parser.add_argument("--batch_size", type=int, default=BATCH_SIZE)
    parser.add_argument("--bf16", action="store_true", help="Train in mixed precision.")
    parser.add_argument("--timed", type=int, default=15, help="How many sentences are timed, one at a time.")
    parser.add_argument("--beside", help="An export of hf-slu, to time on the same sentences.")
    parser.add_argument("--models", type=Path, default=Path("runs/models/generative"), help="Keeps the tuned weights.")
    parser.add_argument("--most_texts", type=int, help="Score only so many.")
    parser.add_argument("--most_tokens", type=int, help="In an answer. Default: twice the longest in training.")
    flags = parser.parse_args()
    transformers.logging.disable_progress_bar()
    for folder in flags.data_dir:
        for rate in flags.learning_rates:
            for seed in flags.seeds:
                print(json.dumps(measure(folder, rate, seed, flags)), flush=True)


if __name__ == "__main__":
    main()
