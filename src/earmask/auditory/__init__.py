"""The gammatone filterbank, and what is measured and rebuilt through it."""

from earmask.auditory.cochleagram import band_energies, cochleagram
from earmask.auditory.gammatone import PAPER_FILTERBANK, Filterbank, subbands
from earmask.auditory.masks import (
    binary_mask_of,
    ideal_binary_mask,
    ideal_ratio_mask,
    paper_criterion_db,
    ratio_mask_of,
)
from earmask.auditory.resynthesis import Resynthesis, resynthesise

__all__ = [
    "PAPER_FILTERBANK",
    "Filterbank",
    "Resynthesis",
    "band_energies",
    "binary_mask_of",
    "cochleagram",
    "ideal_binary_mask",
    "ideal_ratio_mask",
    "paper_criterion_db",
    "ratio_mask_of",
    "resynthesise",
    "subbands",
]
