"""One batch's forward pass, as losses and measures see it."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from earmask._core.errors import EarmaskError
from earmask._core.grid import HOP_SAMPLES
from earmask.auditory import band_energies, binary_mask_of, ratio_mask_of
from earmask.features.framing import FFT_SIZE, frame_powers
from earmask.metrics import LwhfTerms, LwhfWeights, cochleagram_weights, lwhf_of
from earmask.models import MaskModel, ModelOutput, State


class TrainingBatch:
    """A batch of mixtures, with the model's output and the ideal masks for it.

    Each attribute is computed when a loss first asks for it. Signals are (batch, samples) at
    16 kHz, and masks are (batch, frames, bands). All are float32 and aligned in time.

    Attributes:
        speech: The clean speech.
        noise: The noise.
        mixture: Their sum.
        enhanced: The model's audio.
        mask: The model's soft mask.
        logits: The network's output, of which the mask is the sigmoid.
        target: The ideal mask that `target.name` chooses.
        ibm: The ideal binary mask.
        irm: The ideal ratio mask.
        energies: The cochleagrams of the speech and of the noise.
        model: The `MaskModel`.

    Example:
        >>> batch = TrainingBatch(MaskModel(), torch.randn(2, 16000), torch.randn(2, 16000))
        >>> (batch.mask - batch.target).abs().mean((1, 2)).shape
        torch.Size([2])
    """

    def __init__(
        self, model: MaskModel, speech: Tensor, noise: Tensor, emphasis: Tensor | None = None
    ) -> None:
        self.model, self.speech, self.noise, self._emphasis = model, speech, noise, emphasis
        self.mixture = speech + noise
        self.frames = speech.shape[1] // HOP_SAMPLES

    @cached_property
    def _output(self) -> ModelOutput:
        return self.model.forward_clips(self.mixture)

    @cached_property
    def logits(self) -> Tensor:
        return self._output.logits

    @cached_property
    def mask(self) -> Tensor:
        return self.model.mask_of(self.logits)

    @property
    def enhanced(self) -> Tensor:
        return self._output.audio

    @cached_property
    def features(self) -> Tensor:
        """What the network sees, (batch, frames, inputs)."""
        model = self.model
        late = model.extract_features(model.prepare_block(model.with_tail(self.mixture), State()))
        return late[:, model.features.delay_frames :][:, : self.frames]

    @cached_property
    def levelled(self) -> tuple[Tensor, Tensor]:
        """`enhanced` and `speech`, scaled so that the mixture has unit power.

        A scene's changes of level are undone, so a quiet talker counts as much as a loud one.
        """
        scale = 1 if self._emphasis is None else self._emphasis
        scale = scale * (scale * self.mixture).square().mean(1, keepdim=True).rsqrt()
        return scale * self.enhanced, scale * self.speech

    @cached_property
    def powers(self) -> tuple[Tensor, Tensor]:
        """Power spectra of the `levelled` signals, 16 ms apart. The mixture's would average 1."""
        window_energy = 3 / 8 * FFT_SIZE
        output, speech = (
            frame_powers(pad(signal, (FFT_SIZE // 2,) * 2).unfold(1, FFT_SIZE, FFT_SIZE // 2))
            for signal in self.levelled
        )
        return output / window_energy, speech / window_energy

    @cached_property
    def compressed(self) -> tuple[Tensor, Tensor]:
        """The magnitudes of `powers`, raised to 0.3, which is roughly their loudness."""
        output, speech = ((power + 1e-7) ** 0.15 for power in self.powers)
        return output, speech

    @cached_property
    def energies(self) -> tuple[Tensor, Tensor]:
        speech, noise = band_energies(torch.stack([self.speech, self.noise]), self.model.filterbank)
        return speech, noise

    @cached_property
    def ibm(self) -> Tensor:
        return binary_mask_of(*self.energies, self.model.config.target.lc_db)

    @cached_property
    def irm(self) -> Tensor:
        return ratio_mask_of(*self.energies)

    @property
    def target(self) -> Tensor:
        return self.ibm if self.model.config.target.name == "ibm" else self.irm

    @cached_property
    def loudness_weights(self) -> LwhfWeights:
        """What a miss and a false alarm cost in each unit, according to LWHF."""
        speech_rms = self.speech.square().mean(1).sqrt()
        return cochleagram_weights(*self.energies, speech_rms, filterbank=self.model.filterbank)

    @cached_property
    def lwhf_denominators(self) -> Tensor:
        return (self.loudness_weights.mu * self.ibm).sum((1, 2), keepdim=True)

    def lwhf(self, mask: Tensor) -> LwhfTerms:
        """The LWHF of a mask for these mixtures."""
        return lwhf_of(mask, self.ibm, self.loudness_weights)


class FrameBatch(TrainingBatch):
    """Some frames of each of many mixtures, for a network that sees one frame at a time."""

    def __init__(self, whole: TrainingBatch, frames: Tensor) -> None:
        self.model, self._whole, self._frames = whole.model, whole, frames
        self.features = whole.features[:, frames]  # `index_select` would copy the whole pool first
        outputs = self.model.run_network(self.features, State())
        self.logits = outputs[..., : self.model.filterbank.bands]
        self.energies = whole.energies[0][:, frames], whole.energies[1][:, frames]

    @cached_property
    def _output(self) -> ModelOutput:
        raise EarmaskError("a loss that is registered with per_frame=True cannot use the audio")

    @cached_property
    def loudness_weights(self) -> LwhfWeights:
        return LwhfWeights(*(weight[:, self._frames] for weight in self._whole.loudness_weights))

    def lwhf(self, mask: Tensor) -> LwhfTerms:
        """Compute LWHF. R₂ keeps the whole mixture's denominator, which cannot be near 0."""
        mu, nu = self.loudness_weights
        expected = self._whole.lwhf_denominators * (len(self._frames) / self._whole.frames)
        present = (mu * self.ibm).sum((1, 2), keepdim=True)
        return lwhf_of(mask, self.ibm, LwhfWeights(mu, nu * present / expected.clamp_min(1e-3)))
