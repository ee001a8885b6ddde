"""The loudness of a time-frequency unit, as Yu et al. (2014) model it."""

import math

from torch import Tensor

LOUDNESS_EXPONENT = 0.23


def loudness(power: Tensor, frequencies_hz: Tensor) -> Tensor:
    """L = (P·E)^0.23, for `power` (..., frames, bands) at `frequencies_hz` (bands,).

    E = (ω² + 56.8·10⁶)·ω⁴ / ((ω² + 6.3·10⁶)²·(ω² + 0.38·10⁹)) is Hermansky's (1990) equal-loudness
    curve. The paper prints it in hertz, but its constants are for ω = 2πf.
    """
    omega2 = (2 * math.pi * frequencies_hz).square()
    equal_loudness = (omega2 + 56.8e6) / (omega2 + 0.38e9) * (omega2 / (omega2 + 6.3e6)).square()
    return (power * equal_loudness.to(power)).pow(LOUDNESS_EXPONENT)
