"""Spoken coffee orders in kitchen noise: how many are accepted, what each step adds, and what understanding costs."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the scripts' shared modules

from support import timing  # isort: skip

import json
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from statistics import mean
from typing import Any

import numpy as np
from support.experiments import Experiments, Record, Run, command_line, mean_and_spread, table, write_tables

import hf_slu
from hf_slu.assistant.speech.audio import Samples, read_audio
from hf_slu.assistant.speech.listener import Listener

SPEECH_MODELS = ["openai/whisper-base", "openai/whisper-tiny", "facebook/wav2vec2-base-960h"]
CONDITIONS = {"clean": None, "12dB": 12, "6dB": 6}
STEPS = {
    "plain": "The plain transcript, tagged as text",
    "bridged": "and brought to the model's spelling",
    "led": "and the recogniser led to the model's values",
    "chosen": "and a choice among its hypotheses",
}
_RATE = 16_000  # samples a second
_FRAME = 2048  # samples
_TUNING_CLIPS = 40
_NOISE_CLIPS = 20
_TIMED_CLIPS = 8


class Orders:
    def __init__(self, options: Namespace) -> None:
        self.folder = options.data_root / "coffee"
        labels = list(json.loads((self.folder / "labels.json").read_bytes()).items())
        labels = labels[:_TUNING_CLIPS] if options.split == "tuning" else labels[_TUNING_CLIPS:]
        self.labels = dict(labels[:1] if options.quick else labels)
        self._noise = read_audio(self.folder / "kitchen.ogg", _RATE)

    def noise(self, length: int, seed: int) -> Samples:
        start = np.random.default_rng(seed).integers(len(self._noise) - length)
        return self._noise[start : start + length]

    def clip(self, name: str, decibels: int | None) -> Samples:
        """The ratio is between the loudest frames of the speech and of the noise, as in Picovoice's benchmark."""
        speech = read_audio(self.folder / "clips" / name, _RATE)
        if decibels is None:
            return speech
        noise = self.noise(len(speech), int(Path(name).stem))
        mixed = speech + noise * np.sqrt(_loudest(speech) / _loudest(noise) / 10 ** (decibels / 10))
        return mixed / (2 * np.abs(mixed).max())


def _loudest(samples: Samples) -> float:
    return float(np.square(samples[: len(samples) // _FRAME * _FRAME]).reshape(-1, _FRAME).sum(1).max())


def taggers_of(experiments: Experiments, orders: Orders) -> Iterator[Any]:
    for seed in experiments.seeds:
        folder = experiments.options.models / experiments.folder.name / f"tagger.{seed}"
        if not (folder / "config.json").exists():
            flags = {"max_steps": 2} if experiments.options.quick else {}
            hf_slu.train(train_file=orders.folder / "dialogflow.zip", output_dir=folder, seed=seed, **flags)
        yield hf_slu.load(folder, device="cpu", threshold=0)


def remember_last_output(module: Any) -> None:
    """Each clip is decoded twice, and most of the time goes to the part that the two share."""
    forward = module.forward
    last = {}

    def remembering(*inputs: Any, **named: Any) -> Any:
        if (key := [*inputs, *named.values()][0].numpy().tobytes()) not in last:
            last.clear()
            last[key] = forward(*inputs, **named)
        return last[key]

    module.forward = remembering


def measure(orders: Orders, taggers: list[Any], run: Run, _: Path) -> Record:
    """The taggers differ in their seeds alone, and so lead the recogniser alike."""
    listener = Listener(taggers[0], run.flags["speech_model"], "cpu")
    if run.corpus == "noise":
        results = listener([orders.noise(_RATE * (2 + seed % 6), 1000 + seed) for seed in range(_NOISE_CLIPS)])
        return {"refused": mean(not result["slots"] and result["intent"]["label"] is None for result in results)}
    model = listener.recogniser._model
    remember_last_output(model.get_encoder() if model.config.is_encoder_decoder else model)
    hear = partial(listener.recogniser.hypotheses, respeller=taggers[0].respeller(None))
    inputs = []
    for name in orders.labels:
        clip = orders.clip(name, CONDITIONS[run.corpus])
        plain, led = (
            [{"text": text, "score": score} for text, score in hear(clip, is_biased=on)] for on in (False, True)
        )
        inputs.append([plain[0]["text"] if plain else "", *({"hypotheses": heard} for heard in (plain, led[:1], led))])

    def accepted(tagger: Any, step_inputs: tuple[Any, ...]) -> float:
        found = ({slot["label"]: slot["value"] for slot in result["slots"]} for result in tagger(list(step_inputs)))
        return mean(wanted.items() <= got.items() for wanted, got in zip(orders.labels.values(), found, strict=True))

    steps = zip(STEPS, zip(*inputs, strict=True), strict=True)
    return {step: [accepted(tagger, step_inputs) for tagger in taggers] for step, step_inputs in steps}


def costs(orders: Orders, tagger: Any, speech_models: list[str]) -> str:
    clips = [orders.clip(name, 12) for name in list(orders.labels)[:_TIMED_CLIPS]]
    rows = []
    for name in speech_models:
        listener = Listener(tagger, name, "cpu")
        hear = partial(listener.recogniser.hypotheses, respeller=tagger.respeller(None), is_biased=False)
        alone, whole = timing.seconds(lambda hear=hear: list(map(hear, clips)), partial(listener, clips), rounds=2)
        each = _RATE / sum(map(len, clips))
        rows.append([Path(name).name, f"{each * alone:.3f}", f"{each * whole:.3f}", f"{whole / alone - 1:.0%}"])
    return table(("Seconds for a second of audio", "Greedy transcript", "Understood", "Added"), rows)


def main() -> None:
    parser = command_line(__doc__, "speech")
    parser.add_argument("--speech_models", nargs="+", default=SPEECH_MODELS)
    parser.add_argument("--split", default="test", choices=["tuning", "test"], help="The first 40 clips, or the rest.")
    every_condition = [*CONDITIONS, "noise"]
    parser.add_argument("--conditions", nargs="+", default=every_condition, choices=every_condition)
    parser.add_argument("--time", action="store_true", help="Also time them. Let nothing else run.")
    options = parser.parse_args()
    if options.data_root is None:
        parser.error("--data_root must name the folder that holds coffee/")
    experiments = Experiments(options)
    orders = Orders(options)
    taggers = list(taggers_of(experiments, orders))
    systems = [Path(name).name for name in options.speech_models]
    runs = (
        Run(system, condition, "fast", {"speech_model": name})
        for system, name in zip(systems, options.speech_models, strict=True)
        for condition in options.conditions
    )
    experiments.run_all(runs, partial(measure, orders, taggers))

    def cell(system: str, condition: str, key: str) -> str:
        found = [record[key] for record in experiments.records(system, condition)]
        return mean_and_spread(np.ravel(found).tolist(), digits=1)

    sections = {
        system: table(
            ("Orders accepted", *CONDITIONS),
            [[title, *(cell(system, condition, step) for condition in CONDITIONS)] for step, title in STEPS.items()],
        )
        for system in systems
    }
    sections["Noise alone"] = table(("", "Refused"), [(system, cell(system, "noise", "refused")) for system in systems])
    if options.time:
        sections[timing.machine()] = costs(orders, taggers[0], options.speech_models)
    write_tables(experiments.folder, sections)


if __name__ == "__main__":
    main()
