"""The loudness of a time-frequency unit, as Yu et al. (2014) model it."""

import math

from torch import Tensor

LOUDNESS_EXPONENT = 0.23


def loudness(power: Tensor, frequencies_hz: Tensor) -> Tensor:
    """Compute the loudness of time-frequency units, L = (P·E)^0.23, as Yu et al. (2014) do.

    E = (ω² + 56.8·10⁶)·ω⁴ / ((ω² + 6.3·10⁶)²·(ω² + 0.38·10⁹)) is Hermansky's (1990) equal-loudness
    curve. The paper prints it in hertz, but its constants are for ω = 2πf.

    Args:
        power: The power P of each unit, (..., frames, bands).
        frequencies_hz: The frequency of each band, (bands,).

    Returns:
        A tensor of the shape of `power`.

    Example:
        >>> low, high = loudness(torch.ones(2), torch.tensor([100.0, 3000.0]))
        >>> bool(low < high)
        True
    """
    omega2 = (2 * math.pi * frequencies_hz).square()
    equal_loudness = (omega2 + 56.8e6) / (omega2 + 0.38e9) * (omega2 / (omega2 + 6.3e6)).square()
    return (power * equal_loudness.to(power)).pow(LOUDNESS_EXPONENT)
