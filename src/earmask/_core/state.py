"""What a stream carries from one block to the next.

Every stage is causal with a fixed delay: it takes whole frames and returns as many. A fresh state
stands for silence, so a whole clip is just one block.
"""

import torch
from torch import Tensor


class State(dict[str, Tensor]):
    """Named tensors whose shapes do not depend on the block's length. Time is axis 1.

    Example:
        >>> state = State()
        >>> for block in torch.tensor([[1, 2, 3, 4]]).split(2, dim=1):
        ...     print(state.delayed("mine", block, steps=1))
        tensor([[0, 1]])
        tensor([[2, 3]])
    """

    def with_past(self, name: str, block: Tensor, steps: int) -> Tensor:
        """Return `block` preceded by the `steps` before it, and remember the newest `steps`."""
        if steps == 0:
            return block
        past = self.get(name)
        if past is None:
            past = block.new_zeros(block.shape[0], steps, *block.shape[2:])
        joined = torch.cat([past, block], dim=1)
        self[name] = joined[:, -steps:]
        return joined

    def delayed(self, name: str, block: Tensor, steps: int) -> Tensor:
        """Return `block` as it was `steps` ago."""
        return self.with_past(name, block, steps)[:, : block.shape[1]]
