"""The measures that an evaluation reports, and how each is written."""

import math
from typing import NamedTuple


class Measure(NamedTuple):
    label: str
    decimals: int
    scale: float = 1

    def format(self, value: float, sign: str = "") -> str:
        if not math.isfinite(value):
            return "–"
        return f"{value * self.scale:{sign}z.{self.decimals}f}"


SIGNAL_MEASURES = {
    "stoi": Measure("STOI", 3),
    "estoi": Measure("ESTOI", 3),
    "si_sdr_db": Measure("SI-SDR dB", 1),
    "pesq": Measure("PESQ", 2),
}
# Named as in `MaskCounts`. A set's value comes from its pooled counts.
POOLED_MEASURES = {
    "hit_fa": Measure("HIT-FA %", 1, 100),
    "hit": Measure("HIT %", 1, 100),
    "fa": Measure("FA %", 1, 100),
    "accuracy": Measure("Accuracy %", 1, 100),
    "ibmr": Measure("IBMR", 3),
}
MASK_MEASURES = {
    "lwhf": Measure("LWHF", 3),
    "r1": Measure("R1", 3),
    "r2": Measure("R2", 3),
    **POOLED_MEASURES,
    "ibm_snr_db": Measure("IBM-SNR dB", 1),
}
MEASURES = SIGNAL_MEASURES | MASK_MEASURES
