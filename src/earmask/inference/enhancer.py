"""The model as its users meet it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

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

Audio = TypeVar("Audio", np.ndarray, Tensor)


class Enhancer:
    """A trained model on a device. It keeps no state, so threads may share it.

    `lc_db` is the local criterion of the IBM that its binary mask estimates, `filterbank` holds
    the mask's bands, `record` says how it was trained, and `module` is its `MaskModel`.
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

    def enhance(
        self,
        audio: Audio,
        sample_rate: int,
        mask: str = "soft",
        *,
        attenuation_limit_db: float | None = None,
        link_channels: bool = False,
    ) -> Audio:
        """Remove the noise from a recording.

        Args:
            audio: (samples,) or (channels, samples), as a NumPy array or a tensor.
            sample_rate: From 8000 to 192,000 Hz.
            mask: "soft" gains, or "binary" to keep or drop each unit, as the paper does.
            attenuation_limit_db: Turn nothing down by more than this.
            link_channels: Give all channels one filter, which keeps a stereo image still.
                Otherwise each row is enhanced on its own, so the rows may be a batch of clips.

        Returns:
            Audio of the input's type, shape, level and timing.

        Example:
            >>> earmask.load().enhance(torch.randn(2, 48000), 48000, link_channels=True).shape
            torch.Size([2, 48000])
        """
        options = mask, attenuation_limit_db, None, link_channels
        return Stream(self.module, self.device, sample_rate, *options).flush(audio)

    def estimate_mask(
        self, audio: Audio, sample_rate: int, mask: str = "soft", *, link_channels: bool = False
    ) -> Audio:
        """Estimate the mask that `enhance` applies. The arguments are those of `enhance`.

        Returns:
            Values from 0 to 1, (..., frames, bands), with a row for each whole 10 ms.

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
            on_mask: Is called with the mask's new rows, (channels, frames, bands).
            sample_rate, mask, attenuation_limit_db, link_channels: As for `enhance`.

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
    """Load "default", "healy2014", "live", a checkpoint file or a run folder.

    `precision` is the network's: "float32", "bfloat16", "int8", or "auto" for the fastest that
    the device has in hardware.
    """
    module, record = load_model(model)
    return Enhancer(module, str(model), record, device, precision)
