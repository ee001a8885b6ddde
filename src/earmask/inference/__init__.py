"""Running a checkpoint. Nothing here imports the training stack."""

from earmask.inference.enhancer import Enhancer, load
from earmask.inference.stream import Stream

__all__ = ["Enhancer", "Stream", "load"]
