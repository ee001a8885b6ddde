"""One batch's way through the estimator, with whatever a loss or a measure asks of it."""

from functools import cached_property

import torch
from torch import Tensor

from earmask.auditory import binary_mask_of, cochleagram, ratio_mask_of
from earmask.grid import HOP_SAMPLES
from earmask.inference import Estimator
from earmask.metrics import LwhfWeights, cochleagram_weights
from earmask.state import State

TARGETS = ("ibm", "irm")


class Outcome:
    """Signals are (batch, samples), and masks (batch, frames, 64). Each is computed on first use."""

    def __init__(self, estimator: Estimator, speech: Tensor, noise: Tensor) -> None:
        self.estimator, self.speech, self.noise = estimator, speech, noise
        self.mixture = speech + noise
        self._block = estimator.with_tail(self.mixture)
        self._late_logits = estimator.logits(self._block, State())
        frames = speech.shape[1] // HOP_SAMPLES
        self.logits = self._late_logits[:, estimator.mask_delay_frames :][:, :frames]

    @cached_property
    def enhanced(self) -> Tensor:
        estimator = self.estimator
        late = estimator.resynthesise(self._block, estimator.gains(self._late_logits), State())
        return late[:, estimator.delay_frames * HOP_SAMPLES :][:, : self.speech.shape[1]]

    @cached_property
    def energies(self) -> tuple[Tensor, Tensor]:
        speech_energy, noise_energy = cochleagram(torch.stack([self.speech, self.noise]))
        return speech_energy, noise_energy

    @cached_property
    def ibm(self) -> Tensor:
        return binary_mask_of(*self.energies, self.estimator.lc_db)

    @cached_property
    def target(self) -> Tensor:
        is_binary = self.estimator.config["target"]["name"] == "ibm"
        return self.ibm if is_binary else ratio_mask_of(*self.energies)

    @cached_property
    def loudness_weights(self) -> LwhfWeights:
        return cochleagram_weights(*self.energies, self.speech.square().mean(1).sqrt())
