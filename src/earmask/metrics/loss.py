"""LWHF as a training loss."""

from torch import Tensor, nn

from earmask.metrics.lwhf import PAPER, Grid, LwhfParameters, belongs_in_mean, lwhf


class LwhfLoss(nn.Module):
    """1 − LWHF, averaged over the utterances that have a score; zero if none has.

    Add it to a per-unit loss. Alone it trains badly, since quiet units get no gradient and its
    outer sigmoid is nearly flat once misses are few. The arguments are those of `lwhf`.
    """

    def __init__(
        self, lc_db: float = -10, *, grid: Grid = "cochleagram", parameters: LwhfParameters = PAPER
    ) -> None:
        super().__init__()
        self.lc_db = lc_db
        self.grid = grid
        self.settings = parameters  # `parameters` is a method of every module

    def forward(
        self, mask: Tensor, speech: Tensor, noise: Tensor, lengths: Tensor | None = None
    ) -> Tensor:
        score = lwhf(
            mask,
            speech,
            noise,
            self.lc_db,
            lengths=lengths,
            grid=self.grid,
            parameters=self.settings,
        )
        counted = belongs_in_mean(score, mask)
        return (1 - score).where(counted, 0).sum() / counted.sum().clamp_min(1)
