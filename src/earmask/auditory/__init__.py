"""The gammatone filterbank, and what is measured and rebuilt through it."""

from earmask.auditory.cochleagram import cochleagram
from earmask.auditory.gammatone import centre_frequencies_hz, impulse_responses
from earmask.auditory.masks import (
    binary_mask_of,
    ideal_binary_mask,
    ideal_ratio_mask,
    paper_criterion_db,
    ratio_mask_of,
)
from earmask.auditory.resynthesis import Resynthesis, resynthesise

__all__ = [
    "Resynthesis",
    "binary_mask_of",
    "centre_frequencies_hz",
    "cochleagram",
    "ideal_binary_mask",
    "ideal_ratio_mask",
    "impulse_responses",
    "paper_criterion_db",
    "ratio_mask_of",
    "resynthesise",
]
