"""Run every workload for each model, precision, batch size and clip length."""

import platform
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from earmask import __version__
from earmask._core.devices import usable_cores
from earmask._core.grid import SAMPLE_RATE
from earmask.bench import instruments, workloads
from earmask.inference import Enhancer, load
from earmask.inference.export import export_onnx
from earmask.inference.precision import fast_precisions
from earmask.models.checkpoint import load_model

_GPU_BATCH_FACTOR = 16


@dataclass(frozen=True)
class Measurement:
    """One measurement. `audio_s` counts all the clips of a call, and times are of one call."""

    stage: str
    model: str | None
    precision: str
    batch: int
    audio_s: float
    median_ms: float
    p99_ms: float | None = None
    peak_mb: float | None = None
    ceiling_share: float | None = None
    snr_to_float32_db: float | None = None

    @property
    def times_real_time(self) -> float:
        return 1000 * self.audio_s / self.median_ms


class Suite:
    """Runs the workloads on one device, and spends `budget_s` on each measurement."""

    def __init__(self, device: torch.device, budget_s: float) -> None:
        self.device, self.budget_s = device, budget_s
        self._bytes_per_s = instruments.memory_bytes_per_s(device, budget_s)
        self._flops_per_s: dict[str, float] = {}

    def rows(
        self,
        names: Sequence[str],
        precisions: Sequence[str] | None,
        batches: Sequence[int],
        lengths_s: Sequence[float],
        training: bool,
        onnx_rates: Sequence[int] = (),
    ) -> Iterator[Measurement]:
        """Yield each measurement. By default, models run in every precision that the device has."""
        exact = {name: load(name, self.device, "float32") for name in names}
        models = [
            load(name, self.device, precision)
            for name in exact
            for precision in precisions or fast_precisions(exact[name].module, self.device)
        ]
        for batch, length_s in product(batches, lengths_s):
            sets = workloads.speech_and_noise(batch, length_s, self.device)
            for name, stage in workloads.measure_stages(sets).items():
                yield self._row(name, stage, None, batch, length_s)
            for index, model in enumerate(models):
                is_repeat = index > 0 and models[index - 1].name == model.name
                for name, stage in workloads.model_stages(model, sets).items():
                    if name == "enhance":
                        yield self._whole(stage, model, exact[model.name], batch, length_s)
                    elif name == "network" or not is_repeat:
                        yield self._row(name, stage, model.name, batch, length_s)
        yield from (self._streaming(model) for model in models if model.module.can_stream)
        for name, model in exact.items():
            yield from (
                self._exported(name, rate) for rate in onnx_rates if model.module.can_stream
            )
        for model in exact.values() if training else ():
            yield from self._training(model)

    def _median_ms(self, stage: workloads.Stage) -> float:
        return 1000 * float(np.median(instruments.times_s(stage, self.device, self.budget_s)))

    def _row(
        self, name: str, stage: workloads.Stage, model: str | None, batch: int, length_s: float
    ) -> Measurement:
        median_ms = self._median_ms(stage)
        if stage.precision not in self._flops_per_s:
            rate = instruments.matrix_flops_per_s(self.device, stage.precision, self.budget_s)
            self._flops_per_s[stage.precision] = rate
        # No program could beat its arithmetic at the matrix rate, or one pass over its data.
        floor_s = max(
            instruments.flops_of(stage) / self._flops_per_s[stage.precision],
            instruments.tensor_bytes([stage.inputs[0], stage(0)]) / self._bytes_per_s,
        )
        return Measurement(
            name,
            model,
            stage.precision,
            batch,
            batch * length_s,
            median_ms,
            peak_mb=instruments.peak_bytes_of(stage) / 1e6,
            ceiling_share=1000 * floor_s / median_ms,
        )

    def _whole(
        self, stage: workloads.Stage, model: Enhancer, exact: Enhancer, batch: int, length_s: float
    ) -> Measurement:
        snr_db = None
        if model.precision != "float32":
            expected, actual = (m.enhance(stage.inputs[0][0], SAMPLE_RATE) for m in (exact, model))
            snr_db = float(20 * (expected.norm() / (actual - expected).norm()).log10())
        return Measurement(
            "enhance",
            model.name,
            model.precision,
            batch,
            batch * length_s,
            self._median_ms(stage),
            peak_mb=instruments.peak_bytes_of(stage) / 1e6,
            snr_to_float32_db=snr_db,
        )

    def _streaming(self, model: Enhancer) -> Measurement:
        stage = workloads.streaming_step(model)
        calls = round(1000 * self.budget_s)
        times_ms = 1000 * instruments.times_s(stage, self.device, self.budget_s, calls)
        median_ms, p99_ms = np.percentile(times_ms, [50, 99]).tolist()
        step_s = model.module.step_samples / SAMPLE_RATE
        return Measurement("stream", model.name, model.precision, 1, step_s, median_ms, p99_ms)

    def _training(self, model: Enhancer) -> Iterator[Measurement]:
        from earmask.bench.training import training_step_s  # Lightning is slow to load

        # The recipes' batches suit a CPU, so a GPU is also timed with one that can fill it.
        for factor in (1, _GPU_BATCH_FACTOR) if self.device.type == "cuda" else (1,):
            step_s, batch, audio_s = training_step_s(model, factor, 4 * self.budget_s)
            yield Measurement("training", model.name, "auto", batch, audio_s, 1000 * step_s)

    def _exported(self, name: str, rate: int) -> Measurement:
        with tempfile.TemporaryDirectory() as folder:
            report = export_onnx(load_model(name)[0], Path(folder, "model.onnx"), rate)
        step_s, stage = report.step_ms / 1000, f"onnx {rate / 1000:g} kHz"
        times_ms = report.median_ms, report.p99_ms
        return Measurement(
            stage, name, "float32", 1, step_s, *times_ms, snr_to_float32_db=report.agreement_db
        )

    def conditions(self) -> dict[str, Any]:
        """The hardware, the versions, and the ceilings measured so far."""
        on_gpu = self.device.type == "cuda"
        return {
            "device": str(self.device),
            "gpu": torch.cuda.get_device_name(self.device) if on_gpu else None,
            "cpu": torch.cpu.get_capabilities()["cpu_name"],
            "cpu_instructions": torch.backends.cpu.get_cpu_capability(),
            "cores": usable_cores(),
            "threads": torch.get_num_threads(),
            "system": platform.platform(),
            "python": platform.python_version(),
            "torch": str(torch.__version__),
            "earmask": __version__,
            "memory_gb_per_s": self._bytes_per_s / 1e9,
            "matrix_gflops": {name: rate / 1e9 for name, rate in self._flops_per_s.items()},
        }
