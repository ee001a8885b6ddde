"""Audio of any rate through a model that works at 16 kHz."""

import math

import torch
from torch import Tensor

from earmask.audio.resampling import Resampler
from earmask.auditory import centre_frequencies_hz
from earmask.grid import FRAME_RATE, SAMPLE_RATE
from earmask.tensors import joined

_TOP_BANDS = 6


class RateBridge:
    """Carries audio of another rate to 16 kHz and back, without losing what 16 kHz cannot hold.

    The input itself is scaled by the top bands' gain g. Only the difference that the mask makes,
    M − g, is resynthesised at 16 kHz and resampled back.
    """

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._down, self._up = Resampler(rate, SAMPLE_RATE), Resampler(SAMPLE_RATE, rate)
        self.delay_s = self._down.delay_s + self._up.delay_s
        top = int((centre_frequencies_hz() < 0.501 * rate).sum())
        self._top_bands = slice(top - _TOP_BANDS, top)
        self._input = self._gains = torch.empty(0)
        self._sent = 0

    def down(self, block: Tensor) -> Tensor:
        self._input = joined(self._input, block)
        return self._down.push(block)

    def top_gain(self, gains: Tensor) -> Tensor:
        return gains[..., self._top_bands].mean(2, keepdim=True)

    def up(self, difference: Tensor, top_gains: Tensor) -> Tensor:
        self._gains = joined(self._gains, top_gains[..., 0])
        output = self._up.push(difference)
        count = output.shape[1]
        first_frame, offset = divmod(self._sent * FRAME_RATE, self._rate)
        frames = torch.arange(count, dtype=torch.float64, device=output.device)
        frames.mul_(FRAME_RATE).add_(offset).div_(self._rate)
        # The same raised-cosine cross-fade as resynthesis makes between frames.
        fade = frames.frac().float().mul_(math.pi / 2).sin_().square_()
        index = frames.long().expand(len(output), -1)
        gain = self._gains.gather(1, index).lerp_(self._gains[:, 1:].gather(1, index), fade)
        output = output.addcmul(gain, self._input[:, :count])
        self._sent += count
        self._input = self._input[:, count:]
        self._gains = self._gains[:, self._sent * FRAME_RATE // self._rate - first_frame :]
        return output
