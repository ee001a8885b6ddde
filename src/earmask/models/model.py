"""The model, from waveform to waveform. Training, streams, export and the benchmark all use it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from earmask._core.errors import EarmaskError
from earmask._core.grid import HOP_SAMPLES
from earmask._core.registry import parameters_of
from earmask._core.state import State
from earmask._core.tensors import constant
from earmask.auditory import Filterbank
from earmask.auditory.gammatone import ORDER
from earmask.models.block import Block, without_dc
from earmask.models.config import ModelConfig
from earmask.models.registry import FEATURES, FILTERS, NETWORKS


class MaskOptions(NamedTuple):
    """How a `MaskModel` makes and applies its mask.

    Attributes:
        binary: Keep or drop each unit, rather than scale it.
        floor: No amplitude is scaled by less than this.
        linked: The rows are channels of one recording, which share one mask and one filter.

    Example:
        >>> output = MaskModel().forward_clips(torch.randn(1, 1600), MaskOptions(binary=True))
        >>> set(output.mask.flatten().tolist()) <= {0, 1}
        True
    """

    binary: bool = False
    floor: float = 0.0
    linked: bool = False


SOFT = MaskOptions()


class ModelOutput(NamedTuple):
    """What a `MaskModel` returns.

    Attributes:
        audio: The enhanced signal, (batch, samples).
        mask: Values from 0 to 1, (batch, frames, bands).
        logits: The network's output, of which the soft mask is the sigmoid.
        gains: The factor on each band's amplitude at the end of each hop of `audio`.

    Example:
        >>> MaskModel().forward_clips(torch.randn(1, 1600)).mask.shape
        torch.Size([1, 10, 64])
    """

    audio: Tensor
    mask: Tensor
    logits: Tensor
    gains: Tensor


@constant
def _lag_frames(filterbank: Filterbank) -> np.ndarray:
    """How far each band's cochleagram trails the zero-phase signal, up to a frame."""
    centre_samples = (ORDER - 0.5) / -filterbank.poles().real  # the centre of g²
    return np.minimum(centre_samples / HOP_SAMPLES, 1)


class MaskModel(nn.Module):
    """Features, a network and an output filter, at 16 kHz.

    Args:
        config: The parts and their settings. The default is the paper's system, untrained.

    Attributes:
        step_samples: The length of a block must be a multiple of this.
        delay_samples: How far the audio runs behind the input.
        mask_delay_frames: How far the mask runs behind the input.
        can_stream: Whether the network carries its memory from one block to the next.

    Example:
        >>> model, state = MaskModel(), State()
        >>> audio, mask, *_ = model(torch.randn(1, 10 * model.step_samples), state)
        >>> audio.shape, mask.shape, model.delay_samples
        (torch.Size([1, 1600]), torch.Size([1, 10, 64]), 2080)
    """

    def __init__(self, config: ModelConfig | None = None) -> None:
        super().__init__()
        config = config or ModelConfig()
        self.config = config = replace(
            config,
            features=FEATURES.complete(config.features),
            network=NETWORKS.complete(config.network),
            resynthesis=FILTERS.complete(config.resynthesis),
        )
        self.filterbank = filterbank = config.filterbank
        self.features = FEATURES.build(config.features, filterbank=filterbank)
        output_filter = FILTERS.build(config.resynthesis, filterbank=filterbank)
        self.outputs = filterbank.bands * (1 + output_filter.hints)
        self.network = NETWORKS.build(
            config.network, self.features.size, self.outputs, filterbank=filterbank
        )
        self.filter = output_filter
        self.network_dtype = torch.float32

        self.can_stream = "state" in parameters_of(self.network.forward)
        self.step_samples: int = getattr(self.network, "step_frames", 1) * HOP_SAMPLES
        network_delay_frames = getattr(self.network, "delay_frames", 0)
        self.mask_delay_frames: int = self.features.delay_frames + network_delay_frames
        self._gain_delay_frames = self.mask_delay_frames + config.target.remove_lag
        self._filter_delay_frames = max(self._gain_delay_frames, self.filter.lookahead_frames)
        self.delay_samples: int = HOP_SAMPLES * (
            self._filter_delay_frames + self.filter.delay_frames
        )

    def forward(
        self, block: Tensor, state: State | None = None, options: MaskOptions = SOFT
    ) -> ModelOutput:
        """Enhance the next block of a signal.

        Args:
            block: (batch, n · step_samples).
            state: What the blocks before it left. It is updated in place. Without one, the block
                follows silence.
            options: How the mask is applied.
        """
        return self.start(block, State() if state is None else state, options)()

    def start(self, block: Tensor, state: State, options: MaskOptions) -> Callable[[], ModelOutput]:
        """Run the first half of `forward`, up to the network, and return the second half.

        The halves use different parts of the state. So one thread may filter a block while another
        starts the next, as long as each takes the blocks in order.
        """
        source = self.prepare_block(block, state, options.linked)
        outputs = self.run_network(self.extract_features(source), state)
        return partial(self.apply_outputs, block, source, outputs, options)

    def forward_clips(self, clips: Tensor, options: MaskOptions = SOFT) -> ModelOutput:
        """Enhance whole (batch, samples) clips, and remove the delays from the result."""
        late = self(self.with_tail(clips), State(), options)
        samples, frames = clips.shape[1], clips.shape[1] // HOP_SAMPLES
        mask, logits = (x[:, self.mask_delay_frames :][:, :frames] for x in late[1:3])
        gains = late.gains[:, self.delay_samples // HOP_SAMPLES :][:, :frames]
        return ModelOutput(late.audio[:, self.delay_samples :][:, :samples], mask, logits, gains)

    def with_tail(self, clips: Tensor) -> Tensor:
        """Follow (batch, samples) with the silence that flushes them out, up to a whole step."""
        tail = self.delay_samples
        return pad(clips, (0, tail + -(clips.shape[1] + tail) % self.step_samples))

    def prepare_block(self, block: Tensor, state: State, linked: bool = False) -> Block:
        """The first stage of `forward`."""
        with torch.autocast(block.device.type, enabled=False):
            samples = without_dc(block, state) if self.config.remove_dc else block
        return Block(samples, state, linked)

    def extract_features(self, block: Block) -> Tensor:
        """The second stage. It works in float32, and ends in the network's number format."""
        dtype = self._compute_dtype(block.samples)
        with torch.autocast(block.samples.device.type, enabled=False):
            return self.features(block).to(dtype)

    def run_network(self, features: Tensor, state: State) -> Tensor:
        """The third stage: (batch, frames, outputs) in float32. The mask's logits come first."""
        outputs = self.network(features, state=state) if self.can_stream else self.network(features)
        expected = (*features.shape[:2], self.outputs)
        if not isinstance(outputs, Tensor) or outputs.shape != expected:
            found = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
            raise EarmaskError(
                f"the network {self.config.network['name']} must return logits of shape "
                f"(batch, frames, outputs), here {expected}, but returned {found}"
            )
        return outputs.float()

    def apply_outputs(
        self, block: Tensor, source: Block, outputs: Tensor, options: MaskOptions = SOFT
    ) -> ModelOutput:
        """The last stage: make the mask, and filter the block with it."""
        state, target, bands = source.state, self.config.target, self.filterbank.bands
        logits, dtype = outputs[..., :bands], self._compute_dtype(block)
        mask = self.mask_of(logits, options.binary)
        if options.floor and target.limit == "floor":
            mask = mask.clamp_min(options.floor ** (1 / target.gain_exponent))
        waiting = self._filter_delay_frames - self._gain_delay_frames
        gains = state.delayed("gains", self._gains_of(mask, state), waiting)
        hints = None
        if self.filter.hints and not options.binary:
            waiting = self._filter_delay_frames - self.mask_delay_frames
            hints = state.delayed("hints", outputs[..., bands:], waiting).to(dtype)
        with torch.autocast(block.device.type, enabled=False):
            audio = self.filter(source, gains, hints, self._filter_delay_frames)
        if options.floor and target.limit == "mix":
            audio = audio.lerp(state.delayed("mixed", block, self.delay_samples), options.floor)
            gains, applied = (
                x * (1 - options.floor) + options.floor for x in (gains, mask**target.gain_exponent)
            )
            mask = applied ** (1 / target.gain_exponent)
        return ModelOutput(audio, mask, logits, gains)

    def mask_of(self, logits: Tensor, binary: bool = False) -> Tensor:
        """The soft mask, or the estimate of the ideal binary mask."""
        mask = logits.sigmoid()
        return (mask > self.config.target.threshold).to(mask.dtype) if binary else mask

    def _gains_of(self, mask: Tensor, state: State) -> Tensor:
        if self.config.target.remove_lag:
            rows = state.with_past("mask", mask, 1)
            mask = rows[:, :-1].lerp(rows[:, 1:], _lag_frames(mask, self.filterbank))
        exponent = self.config.target.gain_exponent
        # The root's slope is infinite at 0.
        return mask if exponent == 1 else mask.clamp_min(1e-30) ** exponent

    def _compute_dtype(self, like: Tensor) -> torch.dtype:
        kind = like.device.type
        if torch.is_autocast_enabled(kind):
            return torch.get_autocast_dtype(kind)
        return self.network_dtype
