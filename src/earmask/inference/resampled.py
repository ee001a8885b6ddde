"""Feed a runner with audio of another rate, in pieces of any length."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.grid import HOP_SAMPLES
from earmask._core.state import State
from earmask._core.tensors import joined
from earmask.inference.hops import Hops
from earmask.inference.rate_bridge import RateBridge
from earmask.inference.runners import Finish, RunnerOutput, StatefulRunner, WindowedRunner


class ResampledRunner:
    """Holds the input until the model has finished with it, and removes the bridge's lag."""

    def __init__(self, runner: StatefulRunner | WindowedRunner, bridge: RateBridge) -> None:
        self._runner, self._bridge, self._state = runner, bridge, State()
        self._unsent, self._hops_sent = torch.empty(0), 0  # from one lag before the next hop
        # Both start at the first hop that is not finished; `_wide` starts one lag before it.
        self._wide = self._narrow = torch.empty(0)
        self._hops_done = 0

    def start(self, samples: Tensor, is_last: bool) -> Finish:
        lag, is_first = self._bridge.lag_samples, self._unsent.ndim == 1
        wide = pad(samples, (lag, 0)) if is_first else torch.cat([self._unsent, samples], 1)
        hops = Hops.within(self._bridge.rate, self._hops_sent, wide.shape[1] - 2 * lag)
        self._unsent, self._hops_sent = wide[:, hops.samples :], hops.first + hops.count
        if not hops.count:
            return lambda: None
        narrow = self._bridge.down(wide[:, : hops.samples + 2 * lag], hops)
        finish = self._runner.start(narrow, is_last)
        sent = wide[:, lag if hops.first else 0 : lag + hops.samples]
        return lambda: self._at_input_rate(sent, narrow, finish())

    def _at_input_rate(
        self, wide: Tensor, narrow: Tensor, finished: RunnerOutput | None
    ) -> RunnerOutput | None:
        self._wide, self._narrow = joined(self._wide, wide), joined(self._narrow, narrow)
        if finished is None or not finished.audio.shape[1]:
            return finished
        bridge, lag = self._bridge, self._bridge.lag_samples
        hops = Hops(bridge.rate, self._hops_done, finished.audio.shape[1] // HOP_SAMPLES)
        narrow, self._narrow = self._narrow.tensor_split([finished.audio.shape[1]], dim=1)
        wide, self._wide = self._wide[:, : lag + hops.samples], self._wide[:, hops.samples :]
        audio = bridge.up(wide, narrow, finished.audio, finished.gains, hops, self._state)
        self._hops_done += hops.count
        return finished._replace(audio=audio[:, lag:] if hops.first == 0 else audio)
