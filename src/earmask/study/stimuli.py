"""The stimuli of Healy et al. (2014)."""

from collections.abc import Iterator, Sequence

import torch
from torch.nn.functional import pad

from earmask._core.grid import SAMPLE_RATE
from earmask.auditory import ideal_binary_mask, paper_criterion_db, resynthesise
from earmask.inference import Enhancer
from earmask.study.material import Masker, Material, seeded
from earmask.study.presentation import Stimulus
from earmask.study.responses import QUIET, UNPROCESSED, Cell

LEAD_SAMPLES = 50 * SAMPLE_RATE // 1000
TRAIL_SAMPLES = 100 * SAMPLE_RATE // 1000


def healy_stimuli(
    material: Material,
    maskers: Sequence[Masker],
    snrs_db: Sequence[float],
    model: Enhancer,
    seed: int = 0,
) -> Iterator[Stimulus]:
    """Each item in quiet and, in each noise at each SNR, unprocessed, by `model` and by the IBM.

    The noise starts 50 ms before the speech and ends 100 ms after it; the SNR is that of the time
    between. The three conditions share one mixture, so they differ only in their mask.
    """
    for item, waveform in material.items():
        speech = pad(torch.from_numpy(waveform), (LEAD_SAMPLES, TRAIL_SAMPLES))
        spoken = slice(LEAD_SAMPLES, -TRAIL_SAMPLES)
        yield Stimulus(item, Cell(condition=QUIET), speech.numpy(), {})
        for masker in maskers:
            for snr_db in snrs_db:
                rng = seeded(seed, item, masker.name, float(snr_db))
                noise, start = masker.draw(len(speech), rng)
                noise = masker.at_snr(speech, noise, snr_db, spoken)
                mixture, lc_db = speech + noise, paper_criterion_db(snr_db)
                estimated = model.enhance(mixture, SAMPLE_RATE, mask="binary")
                ideal = resynthesise(mixture, ideal_binary_mask(speech, noise, lc_db))
                for condition, audio, details in (
                    (UNPROCESSED, mixture, {}),
                    ("algorithm", estimated, {"lc_db": model.lc_db, "model": model.name}),
                    ("ibm", ideal, {"lc_db": lc_db}),
                ):
                    cell = Cell("", masker.name, snr_db, condition)
                    yield Stimulus(item, cell, audio.numpy(), {"noise_start": start, **details})
