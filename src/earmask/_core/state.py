"""What a stream carries from one block to the next.

Every stage is causal with a fixed delay: it takes whole frames and returns as many. A fresh state
stands for silence, so a whole clip is just one block.
"""

import torch
from torch import Tensor


class State(dict[str, Tensor]):
    """What a stream remembers between blocks: a dictionary of tensors, with time on axis 1.

    The shapes of the tensors must not depend on the length of a block.

    Example:
        >>> state = State()
        >>> for block in torch.tensor([[1, 2, 3, 4]]).split(2, dim=1):
        ...     print(state.delayed("mine", block, steps=1))
        tensor([[0, 1]])
        tensor([[2, 3]])
    """

    def with_past(self, name: str, block: Tensor, steps: int) -> Tensor:
        """Put the end of the earlier blocks before this one, as a causal convolution needs.

        Args:
            name: The key under which the past is kept. Each use needs its own.
            block: (batch, time, ...).
            steps: How much of the past is wanted. Before the first block, the past is zeros.

        Returns:
            (batch, steps + time, ...).

        Example:
            >>> State().with_past("mine", torch.tensor([[1, 2]]), steps=2)
            tensor([[0, 0, 1, 2]])
        """
        if steps == 0:
            return block
        past = self.get(name)
        if past is None:
            past = block.new_zeros(block.shape[0], steps, *block.shape[2:])
        joined = torch.cat([past, block], dim=1)
        self[name] = joined[:, -steps:]
        return joined

    def delayed(self, name: str, block: Tensor, steps: int) -> Tensor:
        """Delay a signal, for example to line it up with a layer that looks ahead.

        Args:
            name: The key under which the past is kept. Each use needs its own.
            block: (batch, time, ...).
            steps: The delay along the time axis.

        Returns:
            A tensor of the block's shape.

        Example:
            >>> State().delayed("mine", torch.tensor([[1, 2, 3]]), steps=1)
            tensor([[0, 1, 2]])
        """
        return self.with_past(name, block, steps)[:, : block.shape[1]]
