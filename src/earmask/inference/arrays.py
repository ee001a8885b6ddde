"""Validate callers' audio, and return results in the same type and shape."""

import warnings
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from earmask._core.errors import EarmaskError
from earmask._core.tensors import as_numbers, refuse_transposed

_MAX_AMPLITUDE = 1e12  # far above 32-bit integer scale; its power still fits in float32


@dataclass(frozen=True)
class AudioForm:
    """The type, number format, device and channels in which audio came."""

    is_numpy: bool = True
    dtype: torch.dtype = torch.float32
    device: torch.device = torch.device("cpu")  # noqa: RUF009
    leading: tuple[int, ...] = ()

    def like(self, values: Tensor) -> Any:
        """(channels, ...) float32 values as the caller's kind of array."""
        values = values.reshape(*self.leading, *values.shape[1:]).to(self.device)
        return values.numpy() if self.is_numpy else values

    def restore(self, audio: Tensor) -> Any:
        """(channels, samples) float32 audio in the caller's number format too."""
        if not self.dtype.is_floating_point:
            limits, rounded = torch.iinfo(self.dtype), audio.double().round()
            audio = rounded.clamp(limits.min, limits.max)
            if clipped := int((audio != rounded).sum()):
                warnings.warn(f"{clipped} samples clipped; pass float audio instead", stacklevel=3)
        return self.like(audio.to(self.dtype))


def validate_audio(
    audio: Any, device: torch.device, earlier: AudioForm | None = None
) -> tuple[Tensor, AudioForm]:
    """Return `audio` as finite float32 (channels, samples) on `device`, and the form it had.

    `earlier` is the form of the same stream's previous block.
    """
    is_numpy = not isinstance(audio, Tensor)
    audio = as_numbers(audio)
    if audio.is_complex() or not audio.dtype.is_signed:
        raise EarmaskError(
            f"audio must be an array of floats or signed integers, not {audio.dtype}"
        )
    shape = tuple(audio.shape)
    if audio.ndim not in (1, 2) or shape[:-1] == (0,):
        raise EarmaskError(f"audio must be (samples,) or (channels, samples), not {shape}")
    if earlier and shape[:-1] != earlier.leading:
        raise EarmaskError(
            f"a block of shape {shape} does not have the channels of those before it"
        )
    if not earlier:  # a later block may be as short as it likes
        refuse_transposed(shape, most_channels=256)
    rows = torch.atleast_2d(audio.detach()).to(device, torch.float32)
    if rows.numel():
        low, high = torch.stack([rows.amin(), rows.amax()]).tolist()
        if not -_MAX_AMPLITUDE < low <= high < _MAX_AMPLITUDE:
            raise EarmaskError("the audio holds NaN, infinite or absurdly large samples")
    return rows, AudioForm(is_numpy, audio.dtype, audio.device, shape[:-1])
