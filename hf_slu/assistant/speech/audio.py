"""Audio in any of its usual forms, as one channel at a recogniser's rate."""

import io
import os
from collections.abc import Iterator, Mapping
from importlib import import_module
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

Samples = NDArray[np.float32]

MAX_SECONDS = 300
_LOWEST_RATE = 1000
_HIGHEST_RATE = 400_000
_MOST_CHANNELS = 32  # an array with more on both axes is rather a batch of recordings
_READ_AT_ONCE = 1 << 25  # samples. soundfile seeks after each read, which makes its MP3 decoder complain.
_FRAME_SECONDS = 0.2  # about a pause between two words
_LOUDEST_FLOAT = 16  # mixing and resampling overshoot 1, but not so far
_BIT_DEPTHS = (8, 16, 24, 32)
_MOST_OFF_CENTRE = 0.25  # of half their range: how far the mean of unsigned samples may be from its middle
_INSTALL = 'Reading audio needs {}. In your clone of hf-slu, run: pip install ".[speech]"'


def read_audio(audio: object, rate: int | None) -> Samples:
    """One channel of samples from -1 to 1.

    Args:
        audio: A path, a file's bytes, an array at `rate`, a pair of a rate and an array, or a mapping of the two.
        rate: The sampling rate to convert to. With None, the audio keeps its own.

    Example:
        >>> read_audio("order.wav", 16_000).dtype
        dtype('float32')
    """
    name = os.fspath(audio) if isinstance(audio, str | os.PathLike) else "The audio"
    array, source_rate = _array_and_rate(audio, rate, name)
    if not isinstance(source_rate, Real) or not _LOWEST_RATE <= float(source_rate) <= _HIGHEST_RATE:
        raise ValueError(
            f"{name} must have a sampling rate from {_LOWEST_RATE:,} to {_HIGHEST_RATE:,}; got {source_rate!r}."
        )
    samples = _mono(array, name)
    if len(samples) > MAX_SECONDS * float(source_rate):
        raise ValueError(f"{name} is longer than the limit of {MAX_SECONDS} seconds. Split it into shorter recordings.")
    return samples if rate in (None, source_rate) else _library("soxr").resample(samples, source_rate, rate)


def is_several(audio: object) -> bool:
    """Whether it is a list of recordings, and not the samples, the stereo frames or the rate and samples of one."""
    if not isinstance(audio, list | tuple) or _is_pair(audio):
        return False
    first = audio[0] if audio else None
    if isinstance(first, list | tuple) and len(first) in (1, 2):  # perhaps a frame, with a sample for each channel
        return not all(isinstance(sample, Real) for sample in first)
    return not isinstance(first, Real)


def pieces(samples: Samples, rate: int, longest: int) -> Iterator[Samples]:
    """All of the audio in pieces of at most `longest` samples, each ending at the quietest moment of its last third."""
    frame_size = max(1, min(int(_FRAME_SECONDS * rate), longest // 3))
    num_frames = longest // 3 // frame_size
    first_frame_start = longest - num_frames * frame_size
    while len(samples) > longest:
        frames = samples[first_frame_start:longest].reshape(num_frames, frame_size)
        quietest = int(np.square(frames).sum(1).argmin())
        cut = first_frame_start + quietest * frame_size + frame_size // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


def _array_and_rate(audio: Any, rate: int | None, name: str) -> tuple[object, object]:
    """Both as they came, unchecked. A bare array is at `rate`."""
    if isinstance(audio, str | os.PathLike):
        path = Path(name).expanduser()
        if not path.is_file():
            raise FileNotFoundError(f"{name} is not a file. Audio is read from this machine alone, and not from URLs.")
        with path.open("rb") as file:
            return _decoded(file, name)
    if isinstance(audio, bytes | bytearray):
        return _decoded(io.BytesIO(audio), name)
    if _is_pair(audio):
        first, second = audio
        return (second, first) if isinstance(first, Real) else (first, second)
    if isinstance(audio, Mapping) or hasattr(audio, "get_all_samples"):  # the second is how `datasets` holds audio
        key = "raw" if isinstance(audio, Mapping) and "raw" in audio else "array"
        try:
            return audio[key], audio["sampling_rate"]
        except KeyError as error:
            raise ValueError("A mapping of audio needs `sampling_rate`, and `raw` or `array`.") from error
    return audio, rate


def _is_pair(audio: object) -> bool:
    """Whether it is a rate and an array. Gradio puts the rate first, and the audio libraries put it last."""
    if not isinstance(audio, list | tuple) or len(audio) != 2:
        return False
    return isinstance(audio[0], Real) != isinstance(audio[1], Real)


def _decoded(file: BinaryIO, name: str) -> tuple[Samples, int]:
    """A header may promise any length, so reading stops once the limit is passed."""
    soundfile = _library("soundfile")
    if not file.read(1):
        raise ValueError(f"{name} is empty.")
    file.seek(0)
    parts = [np.zeros(0, np.float32)]
    try:
        with soundfile.SoundFile(file) as sound:
            most_samples = MAX_SECONDS * min(sound.samplerate, _HIGHEST_RATE)
            while sum(map(len, parts)) <= most_samples:
                frames = sound.read(_READ_AT_ONCE // sound.channels, "float32", always_2d=True)
                if not len(frames):
                    break
                parts.append(frames.mean(1))
            return np.concatenate(parts), sound.samplerate
    except soundfile.SoundFileError as error:
        cause = getattr(error, "error_string", error)
        raise ValueError(f"{name} is damaged, or is not WAV, FLAC, MP3 or Ogg: {cause}") from error


def _mono(samples: object, name: str) -> Samples:
    if isinstance(samples, Tensor):  # numpy has no bfloat16
        samples = (samples.float() if samples.is_floating_point() else samples).detach().cpu()
    array = np.asarray(samples)
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise TypeError(f"Expected a path, bytes, or an array of samples; got {type(samples).__name__}.")
    if not array.size:
        raise ValueError(f"{name} is empty.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds samples that are not finite numbers.")
    array = _scaled(array, name)
    if array.ndim == 2:
        if min(array.shape) > _MOST_CHANNELS:
            raise ValueError(f"{name} has the shape {array.shape}. Give several recordings as a list.")
        array = array.mean(int(np.argmin(array.shape)))  # the shorter axis is the channels
    return array.astype(np.float32)


def _scaled(array: NDArray[Any], name: str) -> NDArray[Any]:
    """From -1 to 1. A list, a float or a wide integer does not say how many bits its samples had; their size does."""
    lowest, highest = float(array.min()), float(array.max())
    loudest = max(-lowest, highest)
    is_float = array.dtype.kind == "f"
    if is_float and loudest <= _LOUDEST_FLOAT:
        return array
    if not is_float and array.dtype.itemsize <= 2:
        half_range = 2 ** (8 * array.dtype.itemsize - 1)
        return array / half_range - 1 if array.dtype.kind == "u" else array / half_range
    array = array.astype(np.float64)
    for bits in _BIT_DEPTHS:
        half_range = 2 ** (bits - 1)
        is_unsigned = lowest >= 0 and abs(array.mean() / half_range - 1) < _MOST_OFF_CENTRE
        if is_unsigned and highest < 2 * half_range:
            return array / half_range - 1
        if bits > 8 and loudest <= half_range:  # signed 8-bit samples cannot be told from quiet 16-bit ones
            return array / half_range
    raise ValueError(f"{name} has samples of over 32 bits. Scale them to between -1 and 1.")


def _library(name: str) -> ModuleType:
    try:
        return import_module(name)
    except (ImportError, OSError) as error:
        raise ImportError(_INSTALL.format(name)) from error
