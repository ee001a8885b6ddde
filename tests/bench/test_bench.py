import json

import pytest
import torch

from earmask.bench.instruments import flops_of, peak_bytes_of
from earmask.cli.main import main


def test_operations_are_counted():
    a, b = torch.ones(30, 40), torch.ones(40, 50)
    assert flops_of(lambda _: a @ b) == 2 * 30 * 40 * 50
    assert flops_of(lambda _: torch.fft.rfft(torch.ones(3, 256))) == 2.5 * 3 * 256 * 8


def test_peak_memory_counts_what_is_held_at_once():
    given = torch.ones(1000)

    def work(_):
        for _ in range(5):
            (given.view(10, 100) + 1).mul(2)

    assert peak_bytes_of(work) == 2 * given.nbytes


def test_bench_reports_every_stage(tmp_path, capsys):
    options = ["--model", "healy2014", "--precision", "bfloat16", "--seconds", "0.5"]
    command = ["bench", *options, "--batch", "2", "--budget", "0.01", "-o", str(tmp_path)]
    assert main(command) == 0
    report = json.loads((tmp_path / "bench.json").read_text())
    rows = {row["stage"]: row for row in report["results"]}
    stages = "cochleagram lwhf features network resynthesis enhance stream training"
    assert " ".join(rows) == stages
    assert (report["threads"], report["torch"]) == (1, torch.__version__)
    enhance = rows["enhance"]
    assert enhance["real_time_factor"] == pytest.approx(enhance["median_ms"] / 1000)
    assert 40 < enhance["snr_to_float32_db"] < 100
    assert (tmp_path / "bench.png").read_bytes().startswith(b"\x89PNG")
    assert main(command) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_a_missing_gpu_is_one_line(capsys):
    assert main(["bench", "--device", "cuda:99"]) == 1
    assert capsys.readouterr().err.startswith("earmask: error: device cuda:99: PyTorch finds")
