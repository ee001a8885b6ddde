"""Feed a model with 16 kHz audio in pieces of any length, and remove its delays.

A runner's `start` takes the next piece, and returns a function that finishes it. Those functions
must be called in order, but another thread may call them.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.grid import FRAME_RATE, HOP_SAMPLES
from earmask._core.tensors import joined
from earmask.models import MaskModel, MaskOptions, ModelOutput, State

# A window's frames: those that let the network settle, those that are kept, and those ahead.
_LEAD_FRAMES, _BODY_FRAMES, _TRAIL_FRAMES = 6 * FRAME_RATE, 24 * FRAME_RATE, 2 * FRAME_RATE
_FADE_FRAMES = 20


class RunnerOutput(NamedTuple):
    """The next part of a signal's output. The mask may be further on than the audio.

    Attributes:
        audio: (channels, samples), in whole hops.
        mask: (channels, frames, bands).
        gains: (channels, hops + 1, bands), at the start of each hop of `audio` and at its end.
    """

    audio: Tensor
    mask: Tensor
    gains: Tensor


Finish = Callable[[], RunnerOutput | None]


class StatefulRunner:
    """Hands whole steps to a model that remembers the earlier ones."""

    def __init__(self, model: MaskModel, options: MaskOptions) -> None:
        self._model, self._options, self._state = model, options, State()
        self._pending = torch.empty(1, 0)  # less than a step
        self._frames_done = 0

    def start(self, samples: Tensor, is_last: bool) -> Finish:
        """Take the next samples. The caller ends a signal with enough silence to flush it out."""
        model = self._model
        samples = joined(self._pending, samples)
        whole = samples.shape[1] // model.step_samples * model.step_samples
        block, self._pending = samples[:, :whole], samples[:, whole:]
        if whole == 0:
            return lambda: None
        finish = model.start(block, self._state, self._options)
        return lambda: self._without_delays(finish())

    def _without_delays(self, output: ModelOutput) -> RunnerOutput:
        model = self._model
        # The first rows and samples out of a fresh state belong to the silence before the signal.
        early_rows = max(0, model.mask_delay_frames - self._frames_done)
        early_hops = max(0, model.delay_samples // HOP_SAMPLES - self._frames_done)
        self._frames_done += output.audio.shape[1] // HOP_SAMPLES
        gains = self._state.with_past("runner.gains", output.gains, 1)[:, early_hops:]
        audio = output.audio[:, early_hops * HOP_SAMPLES :]
        return RunnerOutput(audio, output.mask[:, early_rows:], gains)


class WindowedRunner:
    """Runs a model that has no state on overlapping windows, so that memory stays flat.

    A signal that fits in one window goes through the network whole, as in training.
    """

    def __init__(self, model: MaskModel, options: MaskOptions) -> None:
        self._model, self._options = model, options
        self._pending = torch.empty(1, 0)  # from the start of the next window
        self._lead_frames = 0
        self._overhang: Tensor | None = None  # the last window's audio beyond its body

    def start(self, samples: Tensor, is_last: bool) -> Finish:
        self._pending, parts = joined(self._pending, samples), []
        while self._pending.shape[1] > self._window_samples:
            parts.append(self._run(self._pending[:, : self._window_samples], _BODY_FRAMES))
            done_frames = self._lead_frames + _BODY_FRAMES - _LEAD_FRAMES
            self._pending = self._pending[:, done_frames * HOP_SAMPLES :]
            self._lead_frames = _LEAD_FRAMES
        if is_last:
            window = pad(self._pending, (0, -self._pending.shape[1] % HOP_SAMPLES))
            parts.append(self._run(window, window.shape[1] // HOP_SAMPLES - self._lead_frames))
        if not parts:
            return lambda: None
        audio, mask, gains = zip(*parts, strict=True)
        gains = gains[0], *(later[:, 1:] for later in gains[1:])
        return lambda: RunnerOutput(*(torch.cat(values, dim=1) for values in (audio, mask, gains)))

    @property
    def _window_samples(self) -> int:
        return (self._lead_frames + _BODY_FRAMES + _TRAIL_FRAMES) * HOP_SAMPLES

    def _run(self, window: Tensor, frames: int) -> RunnerOutput:
        output, lead = self._model.forward_clips(window, self._options), self._lead_frames
        audio = output.audio[:, lead * HOP_SAMPLES :]
        if self._overhang is not None:
            fade = torch.linspace(1, 0, self._overhang.shape[1], device=audio.device)
            audio[:, : len(fade)].lerp_(self._overhang, fade)
        self._overhang = audio[:, frames * HOP_SAMPLES :][:, : _FADE_FRAMES * HOP_SAMPLES]
        gains = pad(output.gains, (0, 0, 1, 0), mode="replicate")[:, lead : lead + frames + 1]
        return RunnerOutput(
            audio[:, : frames * HOP_SAMPLES], output.mask[:, lead:][:, :frames], gains
        )
