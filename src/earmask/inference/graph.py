"""One step of a model at any rate, as a function of two tensors that can be traced."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from earmask._core.errors import EarmaskError
from earmask._core.grid import FRAME_RATE, HOP_SAMPLES, SAMPLE_RATE
from earmask.inference.hops import Hops
from earmask.inference.rate_bridge import RateBridge
from earmask.models import MaskModel, MaskOptions, State

_WINDOW_S = 10  # the step of a network that has no state


class GraphStep(nn.Module):
    """(step_samples,) and a flat state -> the output, `delay_samples` late, and the next state.

    The state starts as `state_size` zeros.
    """

    def __init__(self, model: MaskModel, rate: int, options: MaskOptions) -> None:
        super().__init__()
        if rate % FRAME_RATE:
            raise EarmaskError(f"a graph needs a rate that is a multiple of 100 Hz, not {rate}")
        if not model.can_stream and rate != SAMPLE_RATE:
            raise EarmaskError("a network without a state can be exported only at 16000 Hz")
        self.model, self.rate, self.options = model, rate, options
        self.step_samples = model.step_samples * rate // SAMPLE_RATE
        self.delay_samples = model.delay_samples * rate // SAMPLE_RATE
        self._bridge = None if rate == SAMPLE_RATE else RateBridge(rate, model.filterbank, options)
        if self._bridge:
            self.delay_samples += self.step_samples + self._bridge.lag_samples
        if not model.can_stream:
            self.step_samples, self.delay_samples = _WINDOW_S * rate, 0

        # This run also fills the caches of constants, which must not be filled while tracing.
        states = State(), State()
        self._enhance(torch.zeros(1, self.step_samples), *states)
        self._shapes = [{name: value.shape for name, value in one.items()} for one in states]
        self._sizes = [shape.numel() for one in self._shapes for shape in one.values()]
        self.state_size = max(sum(self._sizes), 1)

    def forward(self, state: Tensor, noisy: Tensor) -> tuple[Tensor, Tensor]:
        parts = iter(state.split(self._sizes) if self._sizes else ())
        states = [State({k: next(parts).view(s) for k, s in one.items()}) for one in self._shapes]
        enhanced = self._enhance(noisy[None], *states)[0]
        pairs = zip(states, self._shapes, strict=True)
        values = [one[name].flatten() for one, names in pairs for name in names]
        return torch.cat(values) if values else 0 * state, enhanced

    def _enhance(self, block: Tensor, inner: State, outer: State) -> Tensor:
        model, bridge = self.model, self._bridge
        if not model.can_stream:
            return model.forward_clips(block, self.options).audio
        if bridge is None:
            return model(block, inner, self.options).audio

        # A hop can be resampled only once a little of the next has come, so the model is one step
        # behind. Its first step would lie before the signal, and so must leave no trace.
        started = outer.delayed("started", pad(block[:, :0], (0, 1), value=1.0), 1)[0]
        lag, hops = bridge.lag_samples, Hops(self.rate, 0, model.step_samples // HOP_SAMPLES)
        wide = outer.with_past("input", block, self.delay_samples)
        narrow = started * bridge.down(wide[:, -2 * hops.samples - lag : lag - hops.samples], hops)
        output = model(narrow, inner, self.options)
        gains = inner.with_past("step.gains", output.gains, 1)
        inner.update({name: started * value for name, value in inner.items()})
        narrow = outer.delayed("narrow", narrow, model.delay_samples)
        return bridge.up(wide[:, : lag + hops.samples], narrow, output.audio, gains, hops, outer)
