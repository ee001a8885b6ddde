"""LWHF as a training loss."""

from functools import partial

from torch import Tensor, nn

from earmask.metrics.lwhf import PAPER, Grid, LwhfParameters, belongs_in_mean, lwhf


class LwhfLoss(nn.Module):
    """A training loss of 1 − LWHF, averaged over the utterances that have a score.

    Add it to a per-unit loss. Alone it trains badly, since quiet units get no gradient and its
    outer sigmoid is nearly flat once misses are few. Call it with a mask, the speech, the noise
    and, for a padded batch, the lengths, as you would `lwhf`.

    Args:
        lc_db: The local criterion of the ideal binary mask.
        grid: "cochleagram", "stft" or a `Filterbank`, as for `lwhf`.
        parameters: The measure's seven parameters.

    Example:
        >>> speech, noise = earmask.example_audio()
        >>> LwhfLoss()(torch.zeros(len(speech) // 160, 64), speech, noise)
        tensor(0.5000)
    """

    def __init__(
        self, lc_db: float = -10, *, grid: Grid = "cochleagram", parameters: LwhfParameters = PAPER
    ) -> None:
        super().__init__()
        self._score = partial(lwhf, lc_db=lc_db, grid=grid, parameters=parameters)

    def forward(
        self, mask: Tensor, speech: Tensor, noise: Tensor, lengths: Tensor | None = None
    ) -> Tensor:
        score = self._score(mask, speech, noise, lengths=lengths)
        counted = belongs_in_mean(score, mask)
        return (1 - score).where(counted, 0).sum() / counted.sum().clamp_min(1)
