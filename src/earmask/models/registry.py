"""The features, networks and output filters that a model can be built from."""

from collections.abc import Callable

from torch import nn

from earmask._core.registry import PartRegistry
from earmask.models.features import PaperFeatures, SpectralFeatures
from earmask.models.filters import GainFilter, LowDelayFilter, PhaseAwareFilter
from earmask.models.networks import DNN, BandNetwork

_SUPPLIED = ("filterbank",)
FEATURES = PartRegistry(
    "features", {"paper": PaperFeatures, "spectral": SpectralFeatures}, supplied=_SUPPLIED
)
NETWORKS = PartRegistry(
    "network", {"dnn": DNN, "band": BandNetwork}, positional=2, supplied=_SUPPLIED
)
FILTERS = PartRegistry(
    "resynthesis",
    {"gains": GainFilter, "phase_aware": PhaseAwareFilter, "low_delay": LowDelayFilter},
    supplied=_SUPPLIED,
)


def register_network[Factory: Callable[..., nn.Module]](name: str) -> Callable[[Factory], Factory]:
    """Make a `torch.nn.Module` class available as `network=NAME`.

    The class is built as `cls(inputs, outputs, **options)`. Its further arguments become the
    settings `network.OPTION`. Its `forward` takes features, (batch, frames, inputs), and returns
    logits, (batch, frames, outputs). To work in a stream, it takes a `State` as well.

    Args:
        name: The name by which commands and checkpoints refer to the network.

    Example:
        >>> @register_network("linear")
        ... class Linear(nn.Linear):
        ...     def __init__(self, inputs: int, outputs: int, bias: bool = True):
        ...         super().__init__(inputs, outputs, bias)
    """

    def register(factory: Factory) -> Factory:
        NETWORKS.add(name, factory)
        return factory

    return register
