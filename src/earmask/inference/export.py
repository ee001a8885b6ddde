"""The estimator as an ONNX graph: waveform and state in, waveform and state out."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from earmask.errors import EarmaskError
from earmask.files import atomic_path
from earmask.grid import HOP_SAMPLES, SAMPLE_RATE
from earmask.inference.estimator import Estimator
from earmask.inference.stream import gain_options
from earmask.state import State

_TRACED_STEPS = 11  # a size of 1, or one that another axis has, would be frozen into the graph


class _Graph(nn.Module):
    def __init__(self, estimator: Estimator, options: tuple[bool, float]) -> None:
        super().__init__()
        self.estimator, self.options = estimator, options
        rest = State()
        # This run also fills the caches of constants, which must not be filled while tracing.
        self._enhance(torch.zeros(1, estimator.step_samples), rest)
        self.rest = {name: np.zeros(value.shape, np.float32) for name, value in rest.items()}

    def forward(self, steps: Tensor, past: list[Tensor]) -> list[Tensor]:
        state = State(zip(self.rest, past, strict=True))
        return [self._enhance(steps.reshape(1, -1), state).view_as(steps), *state.values()]

    def _enhance(self, block: Tensor, state: State) -> Tensor:
        mask = self.estimator.mask(block, state, *self.options)
        return self.estimator.resynthesise(block, self.estimator.gains(mask, state), state)


def export_onnx(
    estimator: Estimator, path: Path, mask: str = "soft", attenuation_limit_db: float | None = None
) -> None:
    """Write one self-contained file for a float32 estimator. docs/python.md shows its use."""
    try:
        import onnxscript  # noqa: F401
    except ImportError:
        raise EarmaskError("ONNX export needs: pip install onnx onnxscript") from None

    graph = _Graph(estimator.eval().requires_grad_(False), gain_options(mask, attenuation_limit_db))
    steps = torch.zeros(_TRACED_STEPS, estimator.step_samples)
    rest = {name: torch.from_numpy(value) for name, value in graph.rest.items()}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # about the exporter's own internals
        program = torch.onnx.export(
            graph.eval(),
            (steps, list(rest.values())),
            input_names=["noisy", *(f"state.{name}" for name in rest)],
            output_names=["enhanced", *(f"next.{name}" for name in rest)],
            dynamic_shapes=({0: "steps"}, [None] * len(rest)),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props.update(
        sample_rate=str(SAMPLE_RATE),
        step_samples=str(estimator.step_samples),
        delay_samples=str(estimator.delay_frames * HOP_SAMPLES),
    )
    with atomic_path(path) as partial:
        program.save(partial, external_data=False)
