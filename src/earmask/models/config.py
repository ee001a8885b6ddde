"""The settings that define a model. A checkpoint stores them beside the weights."""

from dataclasses import dataclass, field

from earmask._core.errors import check_choice, check_range
from earmask._core.registry import PartConfig
from earmask.auditory import Filterbank


@dataclass
class TargetConfig:
    """What the mask estimates, and how it becomes gains. These are the `target.*` settings.

    Args:
        name: "ibm" for the ideal binary mask, or "irm" for the ideal ratio mask.
        lc_db: The local criterion of the ideal binary mask.
        threshold: The binary mask is 1 where the soft mask exceeds this.
        gain_exponent: The soft gain is the mask to this power.
        remove_lag: Advance each band's gain by its filter's delay. This adds 10 ms of latency.
        limit: How an attenuation limit is met: "mix" adds some of the input back, and "floor"
            raises the gains that are too low.

    Example:
        >>> config = ModelConfig(target=TargetConfig("irm", threshold=0.25))
    """

    name: str = "ibm"
    lc_db: float = -10
    threshold: float = 0.5
    gain_exponent: float = 1
    remove_lag: bool = False
    limit: str = "mix"

    def __post_init__(self) -> None:
        check_choice("target.name", self.name, ("ibm", "irm"))
        check_range("target.lc_db", self.lc_db, -60.0, 60)
        check_range("target.threshold", self.threshold, 0.001, 0.999)
        check_range("target.gain_exponent", self.gain_exponent, 0.1, 4)
        check_choice("target.limit", self.limit, ("mix", "floor"))


@dataclass
class ModelConfig:
    """The parts of a `MaskModel`. The defaults are the system of Healy et al. (2014).

    Args:
        filterbank: The bands of the mask.
        features: A mapping with the "name" of the features, and their options.
        network: The same for the network.
        resynthesis: The same for the output filter.
        target: What the mask estimates.
        remove_dc: Take any constant offset out of the input first.

    Example:
        >>> config = ModelConfig(features={"name": "spectral"}, network={"name": "band"})
        >>> earmask.models.MaskModel(config).step_samples
        320
    """

    filterbank: Filterbank = field(default_factory=Filterbank)
    features: PartConfig = field(default_factory=lambda: {"name": "paper"})
    network: PartConfig = field(default_factory=lambda: {"name": "dnn"})
    resynthesis: PartConfig = field(default_factory=lambda: {"name": "gains"})
    target: TargetConfig = field(default_factory=TargetConfig)
    remove_dc: bool = True
