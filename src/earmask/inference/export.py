"""Export a model as one ONNX graph, which takes and returns a waveform and a state."""

import logging
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from earmask._core.atomic import atomic_path
from earmask._core.errors import EarmaskError, require
from earmask._core.grid import SAMPLE_RATE
from earmask.audio import example_audio
from earmask.audio.formats import checked_rate
from earmask.inference.graph import GraphStep
from earmask.inference.stream import Stream, mask_options
from earmask.models import MaskModel

# A binary mask flips a few units that lie at its threshold, however exact the graph is.
_LEAST_AGREEMENT_DB = {"soft": 40, "binary": 20}


class ExportReport(NamedTuple):
    """How a graph compared with the package on a noisy sentence, and its times on one thread."""

    agreement_db: float
    latency_ms: float
    step_ms: float
    median_ms: float
    p99_ms: float


def export_onnx(
    model: MaskModel,
    path: Path,
    rate: int = SAMPLE_RATE,
    mask: str = "soft",
    attenuation_limit_db: float | None = None,
) -> ExportReport:
    """Write one self-contained file for a float32 model, unless it disagrees with the package."""
    require("ONNX export", "export", "onnx", "onnxruntime", "onnxscript")
    options = mask_options(mask, attenuation_limit_db)
    step = GraphStep(model.eval().requires_grad_(False), checked_rate(rate), options).eval()
    graph = _with_any_number_of_steps(_traced(step), step).SerializeToString()

    noisy = np.add(*example_audio(rate))[: 3 * rate if model.can_stream else step.step_samples]
    expected = Stream(model, torch.device("cpu"), rate, mask, attenuation_limit_db).flush(noisy)
    output, times_s = run_graph(graph, noisy)
    error = np.square(output - expected).sum() / np.square(expected).sum()
    agreement_db = float(-10 * np.log10(error + 1e-20))
    if not agreement_db > _LEAST_AGREEMENT_DB[mask]:
        raise EarmaskError(
            f"{path}: not written, since the graph agrees with the model to only "
            f"{agreement_db:.0f} dB; all that a network remembers must be in its state"
        )
    with atomic_path(path) as partial:
        partial.write_bytes(graph)
    latency_ms, step_ms = (1000 * n / rate for n in (step.delay_samples, step.step_samples))
    median_ms, p99_ms = np.percentile(1000 * times_s, [50, 99]).tolist()
    return ExportReport(agreement_db, latency_ms + step_ms, step_ms, median_ms, p99_ms)


def one_thread_session(graph: bytes | str | Path) -> Any:
    """Open a graph in ONNX Runtime, on one thread of the CPU."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(graph, settings, ["CPUExecutionProvider"])


def run_graph(graph: bytes | Path, noisy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Run an exported graph step by step on one thread: its output, and each step's seconds."""
    session = one_thread_session(graph)
    about = session.get_modelmeta().custom_metadata_map
    step, delay = int(about["step_samples"]), int(about["delay_samples"])
    state = np.zeros(int(about["state_size"]), np.float32)
    parts, times_s = [], []
    for block in np.pad(noisy, (0, delay + -(len(noisy) + delay) % step)).reshape(-1, 1, step):
        start_s = time.perf_counter()
        enhanced, state = session.run(None, {"noisy": block, "state": state})
        times_s.append(time.perf_counter() - start_s)
        parts.append(enhanced.ravel())
    return np.concatenate(parts)[delay : delay + len(noisy)], np.array(times_s)


def _traced(step: GraphStep) -> Any:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):  # about the exporter's own internals
            program = torch.onnx.export(
                step,
                (torch.zeros(step.state_size), torch.zeros(step.step_samples)),
                input_names=["step.state", "step.noisy"],
                output_names=["step.next", "step.enhanced"],
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise EarmaskError(f"PyTorch cannot export this model: {cause}") from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return program.model_proto


def _with_any_number_of_steps(traced: Any, step: GraphStep) -> Any:
    """Put the traced step, whose shapes are all fixed, inside a loop over the rows of `noisy`."""
    from onnx import TensorProto, helper

    def tensor(name: str, *shape: int | str) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    loop = helper.make_node(
        "Scan", ["state", "noisy"], ["next", "enhanced"], body=traced.graph, num_scan_inputs=1
    )
    audio = "steps", step.step_samples
    graph = helper.make_graph(
        [loop],
        "earmask",
        [tensor("noisy", *audio), tensor("state", step.state_size)],
        [tensor("enhanced", *audio), tensor("next", step.state_size)],
    )
    model = helper.make_model(
        graph, opset_imports=traced.opset_import, ir_version=traced.ir_version
    )
    about = {
        "sample_rate": step.rate,
        "step_samples": step.step_samples,
        "delay_samples": step.delay_samples,
        "state_size": step.state_size,
    }
    helper.set_model_props(model, {key: str(value) for key, value in about.items()})
    return model
