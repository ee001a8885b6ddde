"""A batch's way through the estimator, with whatever a loss or a measure asks of it.

Signals are (batch, samples) and masks (batch, frames, 64). Each is computed on first use.
"""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask.auditory import binary_mask_of, cochleagram, ratio_mask_of
from earmask.features.framing import FFT_SIZE, power_spectra
from earmask.grid import HOP_SAMPLES
from earmask.inference import Estimator
from earmask.metrics import LwhfTerms, LwhfWeights, cochleagram_weights, lwhf_of
from earmask.state import State

TARGETS = ("ibm", "irm")


class Outcome:
    """Whole mixtures."""

    def __init__(self, estimator: Estimator, speech: Tensor, noise: Tensor) -> None:
        self.estimator, self.speech, self.noise = estimator, speech, noise
        self.mixture = speech + noise
        self.frames = speech.shape[1] // HOP_SAMPLES
        self._block = estimator.with_tail(self.mixture)

    @cached_property
    def late_features(self) -> Tensor:
        return self.estimator.inputs(self._block, State())

    @cached_property
    def _late_logits(self) -> Tensor:
        return self.estimator.logits(self.late_features, State())

    @cached_property
    def logits(self) -> Tensor:
        return self._late_logits[:, self.estimator.mask_delay_frames :][:, : self.frames]

    @cached_property
    def enhanced(self) -> Tensor:
        estimator = self.estimator
        gains = estimator.gains(estimator.mask_of(self._late_logits), State())
        late = estimator.resynthesise(self._block, gains, State())
        return late[:, estimator.delay_frames * HOP_SAMPLES :][:, : self.speech.shape[1]]

    @cached_property
    def powers(self) -> tuple[Tensor, Tensor]:
        """Power spectra of the output and the speech, 16 ms apart. The mixture's average 1."""
        window_energy = 3 / 8 * FFT_SIZE
        scale = (self.mixture.square().mean(1, keepdim=True) * window_energy).rsqrt()
        output, speech = (
            power_spectra(pad(scale * signal, (FFT_SIZE // 2,) * 2), FFT_SIZE, FFT_SIZE // 2)
            for signal in (self.enhanced, self.speech)
        )
        return output, speech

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

    @cached_property
    def lwhf_denominators(self) -> Tensor:
        return (self.loudness_weights.mu * self.ibm).sum((1, 2), keepdim=True)

    def lwhf(self, mask: Tensor) -> LwhfTerms:
        return lwhf_of(mask, self.ibm, self.loudness_weights)


class FrameOutcome(Outcome):
    """Some frames of each of many mixtures, for a network without memory. It has no audio."""

    def __init__(self, whole: Outcome, frames: Tensor) -> None:
        self.estimator, self._whole, self._frames = whole.estimator, whole, frames
        features = whole.late_features.index_select(1, frames + whole.estimator.mask_delay_frames)
        self.logits = self.estimator.logits(features, State())
        self.energies = whole.energies[0][:, frames], whole.energies[1][:, frames]

    @cached_property
    def loudness_weights(self) -> LwhfWeights:
        return LwhfWeights(*(weight[:, self._frames] for weight in self._whole.loudness_weights))

    def lwhf(self, mask: Tensor) -> LwhfTerms:
        """Each mixture's R₂ keeps its whole denominator, as that of a few frames may be near 0."""
        mu, nu = self.loudness_weights
        expected = self._whole.lwhf_denominators * (len(self._frames) / self._whole.frames)
        present = (mu * self.ibm).sum((1, 2), keepdim=True)
        return lwhf_of(mask, self.ibm, LwhfWeights(mu, nu * present / expected.clamp_min(1e-3)))
