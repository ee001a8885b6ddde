"""A model as an ONNX graph: waveform and state in, waveform and state out."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from earmask._core.atomic import atomic_path
from earmask._core.errors import EarmaskError
from earmask._core.grid import SAMPLE_RATE
from earmask.inference.stream import mask_options
from earmask.models import MaskModel, MaskOptions, State

_TRACED_STEPS = 11  # a size of 1, or one that another axis has, would be frozen into the graph


class _Graph(nn.Module):
    def __init__(self, model: MaskModel, options: MaskOptions) -> None:
        super().__init__()
        self.model, self.options = model, options
        rest = State()
        # This run also fills the caches of constants, which must not be filled while tracing.
        model(torch.zeros(1, model.step_samples), rest, options)
        self.rest = {name: np.zeros(value.shape, np.float32) for name, value in rest.items()}
        if not model.can_stream:
            self.rest = {}

    def forward(self, steps: Tensor, past: list[Tensor]) -> list[Tensor]:
        state = State(zip(self.rest, past, strict=True))
        audio = self.model(steps.reshape(1, -1), state, self.options).audio
        return [audio.view_as(steps), *(state[name] for name in self.rest)]


def export_onnx(
    model: MaskModel, path: Path, mask: str = "soft", attenuation_limit_db: float | None = None
) -> None:
    """Write one self-contained file for a float32 model. docs/python.md shows its use.

    A network without a state gives a graph whose only input, `clip`, takes a whole recording.
    """
    try:
        import onnxscript  # noqa: F401
    except ImportError:
        raise EarmaskError("ONNX export needs: pip install onnx onnxscript") from None

    graph = _Graph(model.eval().requires_grad_(False), mask_options(mask, attenuation_limit_db))
    steps = torch.zeros(_TRACED_STEPS, model.step_samples)
    rest = {name: torch.from_numpy(value) for name, value in graph.rest.items()}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # about the exporter's own internals
        program = torch.onnx.export(
            graph.eval(),
            (steps, list(rest.values())),
            input_names=["noisy" if rest else "clip", *(f"state.{name}" for name in rest)],
            output_names=["enhanced", *(f"next.{name}" for name in rest)],
            dynamic_shapes=({0: "steps"}, [None] * len(rest)),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props.update(
        sample_rate=str(SAMPLE_RATE),
        step_samples=str(model.step_samples),
        delay_samples=str(model.delay_samples),
    )
    with atomic_path(path) as partial:
        program.save(partial, external_data=False)
