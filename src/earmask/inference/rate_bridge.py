"""Audio of any rate through a model that works at 16 kHz."""

import math

import torch
from torch import Tensor

from earmask._core.grid import FRAME_RATE, HOP_SAMPLES, SAMPLE_RATE
from earmask._core.tensors import joined
from earmask.audio.resampling import Resampler
from earmask.auditory import Filterbank
from earmask.inference.runners import Finished


class RateBridge:
    """Carries audio of another rate to 16 kHz and back, without losing what 16 kHz cannot hold.

    The input itself is scaled by the top bands' gain g. Only the difference between the model's
    output and g times its input is resampled back.
    """

    def __init__(self, rate: int, filterbank: Filterbank) -> None:
        self._rate = rate
        self._down, self._up = Resampler(rate, SAMPLE_RATE), Resampler(SAMPLE_RATE, rate)
        self.delay_s = self._down.delay_s + self._up.delay_s
        top = max(int((filterbank.centre_frequencies_hz() < 0.501 * rate).sum()), 1)
        self._top_bands = slice(max(top - max(filterbank.bands // 10, 1), 0), top)
        self._input = self._narrow = self._gains = torch.empty(0)
        self._sent = 0

    def down(self, block: Tensor) -> Tensor:
        self._input = joined(self._input, block)
        narrow = self._down.push(block)
        self._narrow = joined(self._narrow, narrow)
        return narrow

    def up(self, finished: Finished) -> Tensor:
        enhanced = finished.audio
        if not enhanced.shape[1]:
            return enhanced
        gains = torch.cat([finished.first_gains, finished.gains], 1)[..., self._top_bands].mean(2)
        self._gains = joined(self._gains, gains[:, 1:] if self._gains.numel() else gains)
        narrow, self._narrow = self._narrow.tensor_split([enhanced.shape[1]], dim=1)
        narrow = torch.nn.functional.pad(narrow, (0, enhanced.shape[1] - narrow.shape[1]))
        fade = _fade(torch.arange(HOP_SAMPLES, device=gains.device) / HOP_SAMPLES)
        gain = gains[:, :-1, None].lerp(gains[:, 1:, None], fade).flatten(1)
        output = self._up.push(enhanced.addcmul(gain, narrow, value=-1))[:, : self._input.shape[1]]

        count = output.shape[1]
        first_frame, offset = divmod(self._sent * FRAME_RATE, self._rate)
        frames = torch.arange(count, dtype=torch.float64, device=output.device)
        frames.mul_(FRAME_RATE).add_(offset).div_(self._rate)
        index = frames.long().expand(len(output), -1)
        gain = self._gains.gather(1, index)
        gain.lerp_(self._gains[:, 1:].gather(1, index), _fade(frames.frac().float()))
        output = output.addcmul(gain, self._input[:, :count])
        self._sent += count
        self._input = self._input[:, count:]
        self._gains = self._gains[:, self._sent * FRAME_RATE // self._rate - first_frame :]
        return output


def _fade(position: Tensor) -> Tensor:
    """The same raised-cosine cross-fade as resynthesis makes between frames."""
    return position.mul_(math.pi / 2).sin_().square_()
