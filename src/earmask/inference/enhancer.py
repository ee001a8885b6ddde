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
    ) -> Audio:
        """Remove the noise from (samples,) or (channels, samples) at 8 to 192 kHz.

        The result has the input's type, shape, level and timing. `mask="binary"` keeps or drops
        each unit, as the paper does. No band is turned down by more than `attenuation_limit_db`.
        """
        return Stream(self.module, self.device, sample_rate, mask, attenuation_limit_db).flush(
            audio
        )

    def estimate_mask(self, audio: Audio, sample_rate: int, mask: str = "soft") -> Audio:
        """The mask that `enhance` applies: (..., frames, bands), a row for each whole 10 ms."""
        rows, form = validate_audio(audio, self.device)
        parts: list[Tensor] = []
        Stream(self.module, self.device, sample_rate, mask, on_mask=parts.append).flush(rows)
        return form.like(torch.cat(parts, dim=1))

    def stream(
        self,
        sample_rate: int,
        mask: str = "soft",
        *,
        attenuation_limit_db: float | None = None,
        on_mask: Callable[[Tensor], object] | None = None,
    ) -> Stream:
        """Start enhancing a signal block by block.

        `on_mask` is called with the mask's new rows, (channels, frames, bands), as they are made.
        """
        if not self.module.can_stream:
            raise EarmaskError(
                f"the network {self.module.config.network['name']} cannot stream, because it keeps "
                "no state between blocks; use enhance(), or give it forward(features, state)"
            )
        return Stream(self.module, self.device, sample_rate, mask, attenuation_limit_db, on_mask)


def load(
    model: str | Path = "default", device: str | torch.device = "cpu", precision: str = "auto"
) -> Enhancer:
    """Load "default", "healy2014", "live", a checkpoint file or a run folder.

    `precision` is the network's: "float32", "bfloat16", "int8", or "auto" for the fastest that
    the device has in hardware.
    """
    module, record = load_model(model)
    return Enhancer(module, str(model), record, device, precision)
