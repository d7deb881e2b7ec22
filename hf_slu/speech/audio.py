"""Audio in any of its usual forms, as one channel at a recogniser's rate."""

import io
import os
from collections.abc import Iterator, Mapping
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

MAX_SECONDS = 300
_RATES = (1000, 400_000)
_MOST_CHANNELS = 32
_READ_AT_ONCE = 1 << 25  # samples. It seeks after each read, which makes its MP3 decoder complain.
_FRAME_SECONDS = 0.2
_LOUDEST_FLOAT = 16  # mixing and resampling overshoot 1, but not so far
_INSTALL = 'Reading audio needs {}. In your clone of hf-slu, run: pip install ".[speech]"'


def read_audio(given: Any, rate: int | None) -> Samples:
    """From a path, a file's bytes, an array at `rate`, a pair of a rate and an array, or a mapping of the two."""
    name, own_rate = "The audio", rate
    if isinstance(given, str | os.PathLike):
        name = os.fspath(given)
        if not Path(name).expanduser().is_file():
            raise FileNotFoundError(f"{name} is not a file. Audio is read from this machine alone, and not from URLs.")
        with Path(name).expanduser().open("rb") as file:
            given, own_rate = _decoded(file, name)
    elif isinstance(given, bytes | bytearray):
        given, own_rate = _decoded(io.BytesIO(given), name)
    elif _is_pair(given):
        own_rate, given = given if isinstance(given[0], Real) else given[::-1]
    elif isinstance(given, Mapping) or hasattr(given, "get_all_samples"):  # the second is how `datasets` holds audio
        key = "raw" if isinstance(given, Mapping) and "raw" in given else "array"
        try:
            given, own_rate = given[key], given["sampling_rate"]
        except KeyError as error:
            raise ValueError("A mapping of audio needs `sampling_rate`, and `raw` or `array`.") from error
    if not isinstance(own_rate, Real) or not _RATES[0] <= float(own_rate) <= _RATES[1]:
        raise ValueError(f"{name} must have a sampling rate from {_RATES[0]:,} to {_RATES[1]:,}; got {own_rate!r}.")
    samples = _mono(given, name)
    if len(samples) > MAX_SECONDS * own_rate:
        raise ValueError(f"{name} is longer than the limit of {MAX_SECONDS} seconds. Split it into shorter recordings.")
    return samples if rate in (None, own_rate) else _library("soxr").resample(samples, own_rate, rate)


def is_several(given: Any) -> bool:
    """Whether it is a list of recordings, and not the samples, the stereo frames or the rate and samples of one."""
    if not isinstance(given, list | tuple) or _is_pair(given):
        return False
    first = given[0] if given else None
    is_frame = isinstance(first, list | tuple) and 0 < len(first) <= 2 and all(isinstance(one, Real) for one in first)
    return not isinstance(first, Real) and not is_frame


def _is_pair(given: Any) -> bool:
    """Gradio puts the rate first, and the audio libraries last."""
    return isinstance(given, list | tuple) and len(given) == 2 and sum(isinstance(one, Real) for one in given) == 1


def pieces(samples: Samples, rate: int, longest: int) -> Iterator[Samples]:
    """All of the audio in pieces of at most `longest` samples, each ending at the quietest moment of its last third."""
    frame = max(1, min(int(_FRAME_SECONDS * rate), longest // 3))
    while len(samples) > longest:
        count = longest // 3 // frame
        energies = np.square(samples[longest - count * frame : longest]).reshape(count, frame).sum(1)
        cut = longest - (count - int(energies.argmin())) * frame + frame // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


def _decoded(file: Any, name: str) -> tuple[Samples, int]:
    soundfile = _library("soundfile")
    if not file.read(1):
        raise ValueError(f"{name} is empty.")
    file.seek(0)
    try:
        with soundfile.SoundFile(file) as sound:  # a header may promise any length, so only so much is read
            parts, most = [np.zeros(0, np.float32)], MAX_SECONDS * min(sound.samplerate, _RATES[1])
            frames = _READ_AT_ONCE // sound.channels
            while sum(map(len, parts)) <= most and len(part := sound.read(frames, "float32", always_2d=True)):
                parts.append(part.mean(1))
            return np.concatenate(parts), sound.samplerate
    except soundfile.SoundFileError as error:
        cause = getattr(error, "error_string", error)
        raise ValueError(f"{name} is damaged, or is not WAV, FLAC, MP3 or Ogg: {cause}") from error


def _mono(given: Any, name: str) -> Samples:
    if hasattr(given, "detach"):
        given = (given.float() if given.is_floating_point() else given).detach().cpu()
    array = np.asarray(given)
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise TypeError(f"Expected a path, bytes, or an array of samples; got {type(given).__name__}.")
    if not array.size:
        raise ValueError(f"{name} is empty.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds samples that are not finite numbers.")
    array = _scaled(array, name)
    if array.ndim == 2:
        if min(array.shape) > _MOST_CHANNELS:
            raise ValueError(f"{name} has the shape {array.shape}. Give several recordings as a list.")
        array = array.mean(int(np.argmin(array.shape)))
    return array.astype(np.float32)


def _scaled(array: NDArray[Any], name: str) -> NDArray[Any]:
    """From -1 to 1. A list, a float or a wide integer does not say how many bits its samples had; their size does."""
    low, high, is_float = float(array.min()), float(array.max()), array.dtype.kind == "f"
    if is_float and max(-low, high) <= _LOUDEST_FLOAT:
        return array
    if not is_float and array.dtype.itemsize <= 2:
        half = 2 ** (8 * array.dtype.itemsize - 1)
        return array / half - (array.dtype.kind == "u")
    array = array.astype(np.float64)
    for half in (2**7, 2**15, 2**23, 2**31):
        if low >= 0 and high < 2 * half and abs(array.mean() / half - 1) < 0.25:  # unsigned samples swing about `half`
            return array / half - 1
        if max(-low, high) <= half > 2**7:  # signed 8-bit samples cannot be told from quiet 16-bit ones
            return array / half
    raise ValueError(f"{name} has samples of over 32 bits. Scale them to between -1 and 1.")


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except (ImportError, OSError) as error:
        raise ImportError(_INSTALL.format(name)) from error
