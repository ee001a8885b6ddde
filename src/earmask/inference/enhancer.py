"""Load a trained model, and enhance arrays and streams with it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from earmask._core.devices import checked_device
from earmask._core.errors import EarmaskError
from earmask.inference.arrays import validate_audio
from earmask.inference.precision import prepare
from earmask.inference.stream import Stream
from earmask.models import MaskModel
from earmask.models.checkpoint import load_model


class Enhancer:
    """A trained model on a device. Get one from `earmask.load`.

    It keeps no state between calls, so threads may share it.

    Attributes:
        lc_db: The local criterion of the ideal binary mask that its binary mask estimates, in dB.
        filterbank: The bands of its mask.
        precision: The number format in which its network runs.
        record: How it was trained: the settings, the corpus, the steps and the scores.
        module: The underlying `MaskModel`.

    Example:
        >>> model = earmask.load("healy2014")
        >>> model.lc_db, model.filterbank.bands
        (-5.0, 64)
    """

    def __init__(
        self,
        module: MaskModel,
        name: str,
        record: dict[str, Any],
        device: str | torch.device = "cpu",
        precision: str = "auto",
    ) -> None:
        self.module, self.name, self.record = module, name, record
        self.lc_db, self.filterbank = float(module.config.target.lc_db), module.filterbank
        self.device = checked_device(device)
        self.precision = prepare(module, self.device, precision)

    def __repr__(self) -> str:
        return f"<earmask model {self.name!r} on {self.device} in {self.precision}>"

    def enhance[ArrayOrTensor: (np.ndarray, Tensor)](
        self,
        audio: ArrayOrTensor,
        sample_rate: int,
        mask: str = "soft",
        *,
        attenuation_limit_db: float | None = None,
        link_channels: bool = False,
    ) -> ArrayOrTensor:
        """Remove the noise from a recording.

        Args:
            audio: (samples,) or (channels, samples), as a NumPy array or a tensor. Floats may have
                any scale. Signed integers come back rounded.
            sample_rate: The audio's rate, from 8000 to 192,000 Hz.
            mask: "soft" scales each time-frequency unit, and "binary" keeps or drops it.
            attenuation_limit_db: Turn nothing down by more than this many decibels.
            link_channels: Give all channels one filter, which keeps a stereo image still.
                Otherwise each row is enhanced on its own, so the rows may be a batch of clips.

        Returns:
            Audio of the input's type, shape, level and timing.

        Example:
            >>> speech, noise = earmask.example_audio()
            >>> enhanced = earmask.load().enhance(speech + noise, 16000)
            >>> bool(earmask.metrics.si_sdr(enhanced, speech) > 5)  # the mixture has 0 dB
            True
        """
        options = mask, attenuation_limit_db, None, link_channels
        return Stream(self.module, self.device, sample_rate, *options).flush(audio)

    def estimate_mask[ArrayOrTensor: (np.ndarray, Tensor)](
        self,
        audio: ArrayOrTensor,
        sample_rate: int,
        mask: str = "soft",
        *,
        link_channels: bool = False,
    ) -> ArrayOrTensor:
        """Estimate the mask that `enhance` applies.

        Args:
            audio: (samples,) or (channels, samples), as a NumPy array or a tensor.
            sample_rate: The audio's rate, from 8000 to 192,000 Hz.
            mask: "soft" for values from 0 to 1, or "binary" for zeros and ones.
            link_channels: Give all channels the same mask.

        Returns:
            (..., frames, bands), with a row for each whole 10 ms and the lowest band first.

        Example:
            >>> earmask.load().estimate_mask(torch.randn(16000), 16000).shape
            torch.Size([100, 64])
        """
        rows, form = validate_audio(audio, self.device)
        parts: list[Tensor] = []
        options = mask, None, parts.append, link_channels
        Stream(self.module, self.device, sample_rate, *options).flush(rows)
        return form.like(torch.cat(parts, dim=1))

    def stream(
        self,
        sample_rate: int,
        mask: str = "soft",
        *,
        attenuation_limit_db: float | None = None,
        on_mask: Callable[[Tensor], object] | None = None,
        link_channels: bool = False,
    ) -> Stream:
        """Start enhancing a signal block by block.

        Args:
            sample_rate: The signal's rate, from 8000 to 192,000 Hz.
            mask: "soft" or "binary", as for `enhance`.
            attenuation_limit_db: Turn nothing down by more than this many decibels.
            on_mask: A function that is called with the mask's new rows, (channels, frames, bands).
            link_channels: Give all channels one filter, which keeps a stereo image still.

        Returns:
            A `Stream`. Its outputs, joined together, equal the output of `enhance`.

        Example:
            >>> stream = earmask.load("live").stream(16000)
            >>> len(stream.push(torch.randn(1000))) + len(stream.flush())
            1000
        """
        if not self.module.can_stream:
            raise EarmaskError(
                f"the network {self.module.config.network['name']} cannot stream, because it keeps "
                "no state between blocks; use enhance(), or give it forward(features, state)"
            )
        options = mask, attenuation_limit_db, on_mask, link_channels
        return Stream(self.module, self.device, sample_rate, *options)


def load(
    model: str | Path = "default", device: str | torch.device = "cpu", precision: str = "auto"
) -> Enhancer:
    """Load a trained model.

    Args:
        model: "default" for recordings, "live" for streams, "healy2014" for the paper's system, or
            the path of a checkpoint or a run folder.
        device: "cpu", "cuda" or "cuda:N".
        precision: The network's number format: "float32", "bfloat16", "int8" (for the paper's DNN
            on a CPU), or "auto" for the fastest that the device has in hardware.

    Returns:
        An `Enhancer`, whose `enhance` method cleans audio.

    Example:
        >>> earmask.load("live")
        <earmask model 'live' on cpu in float32>
    """
    module, record = load_model(model)
    return Enhancer(module, str(model), record, device, precision)
