"""Measures of masks and of signals. Each takes the estimate first, and is NaN where undefined.

For training code, `earmask.metrics.loss` has a loss module and `earmask.metrics.accumulators` has
torchmetrics classes. They are not imported here, as torchmetrics is slow to load.
"""

from earmask.metrics.intelligibility import estoi, stoi, stoi_and_estoi
from earmask.metrics.loudness import loudness
from earmask.metrics.lwhf import (
    LwhfParameters,
    LwhfTerms,
    LwhfWeights,
    cochleagram_weights,
    lwhf,
    lwhf_of,
    lwhf_terms,
    unit_weights,
)
from earmask.metrics.masks import MaskCounts, count_units, ibm_modulated_snr
from earmask.metrics.predictors import dnsmos, haspi, hasqi
from earmask.metrics.signals import pesq, si_sdr
from earmask.metrics.stft_grid import (
    resynthesise_stft,
    speech_presence_mask,
    stft_frequencies_hz,
    stft_power,
)
from earmask.metrics.table import Case, register_measure

__all__ = [
    "Case",
    "LwhfParameters",
    "LwhfTerms",
    "LwhfWeights",
    "MaskCounts",
    "cochleagram_weights",
    "count_units",
    "dnsmos",
    "estoi",
    "haspi",
    "hasqi",
    "ibm_modulated_snr",
    "loudness",
    "lwhf",
    "lwhf_of",
    "lwhf_terms",
    "pesq",
    "register_measure",
    "resynthesise_stft",
    "si_sdr",
    "speech_presence_mask",
    "stft_frequencies_hz",
    "stft_power",
    "stoi",
    "stoi_and_estoi",
    "unit_weights",
]
