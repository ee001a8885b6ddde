"""Feed a runner with audio of another rate, in pieces of any length."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.grid import HOP_SAMPLES
from earmask._core.state import State
from earmask._core.tensors import joined
from earmask.inference.hops import Hops
from earmask.inference.rate_bridge import RateBridge
from earmask.inference.runners import Finished, StatefulRunner, WindowedRunner


class ResampledRunner:
    """Holds the input until the model has finished with it, and removes the bridge's lag."""

    def __init__(self, runner: StatefulRunner | WindowedRunner, bridge: RateBridge) -> None:
        self._runner, self._bridge, self._state = runner, bridge, State()
        # Both start at the first hop that is not finished; `_wide` starts one lag before it.
        self._wide = self._narrow = torch.empty(0)
        self._hops_done = 0

    def advance(self, samples: Tensor, is_last: bool) -> Finished | None:
        bridge, lag, rate = self._bridge, self._bridge.lag_samples, self._bridge.rate
        is_first = self._wide.ndim == 1
        self._wide = pad(samples, (lag, 0)) if is_first else torch.cat([self._wide, samples], 1)
        waiting = Hops(rate, self._hops_done, self._narrow.shape[-1] // HOP_SAMPLES)
        fresh = self._wide[:, waiting.samples :]
        hops = Hops.within(rate, waiting.first + waiting.count, fresh.shape[1] - 2 * lag)
        if not hops.count:
            return None
        narrow = bridge.down(fresh[:, : hops.samples + 2 * lag], hops)
        self._narrow = joined(self._narrow, narrow)
        finished = self._runner.advance(narrow, is_last)
        if finished is None or not finished.audio.shape[1]:
            return finished

        hops = Hops(rate, self._hops_done, finished.audio.shape[1] // HOP_SAMPLES)
        narrow, self._narrow = self._narrow.tensor_split([finished.audio.shape[1]], dim=1)
        wide, self._wide = self._wide[:, : lag + hops.samples], self._wide[:, hops.samples :]
        audio = bridge.up(wide, narrow, finished.audio, finished.gains, hops, self._state)
        self._hops_done += hops.count
        return finished._replace(audio=audio[:, lag:] if hops.first == 0 else audio)
