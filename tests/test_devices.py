"""What is decided about a GPU, tested without one."""

from functools import partial

import pytest
import torch

import earmask
from earmask._core import devices
from earmask.bench import workloads
from earmask.bench.instruments import peak_bytes_of

GPU = torch.device("cuda", 0)


def test_tf32_is_off_inside_and_the_callers_settings_survive(monkeypatch, request):
    backends = torch.backends
    monkeypatch.setattr(backends.cudnn, "deterministic", True)
    undo = partial(
        setattr, backends.cuda.matmul, "fp32_precision", backends.cuda.matmul.fp32_precision
    )
    request.addfinalizer(undo)
    backends.cuda.matmul.fp32_precision = "tf32"
    settings = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn
    before = [one.fp32_precision for one in settings]
    with devices.without_tf32(GPU):
        assert "tf32" not in [one.fp32_precision for one in settings]
        assert backends.cudnn.deterministic
    assert [one.fp32_precision for one in settings] == before


def test_the_cochleagram_and_the_benchmark_ask_for_exact_products(speech, monkeypatch):
    asked, real = [], devices.without_tf32
    for module in ("earmask._core.tensors", "earmask.inference.precision"):
        monkeypatch.setattr(f"{module}.without_tf32", lambda d: asked.append(d) or real(d))
    earmask.cochleagram(speech)
    assert len(asked) == 1
    workloads.Stage(torch.neg, [(speech,)])(0)
    assert len(asked) == 2


def test_the_benchmarks_network_keeps_within_the_lstms_limit(load, speech, monkeypatch):
    monkeypatch.setattr(workloads, "MOST_CHANNEL_FRAMES", 64)
    model, lengths = earmask.load("live"), []
    model.module.network.register_forward_pre_hook(lambda _, args: lengths.append(args[0].shape[1]))
    workloads.model_stages(model, [(speech[None], speech[None])])["network"](0)
    assert max(lengths) == 64


def test_a_gpu_keeps_its_index(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 2)
    assert devices.checked_device("cuda") == torch.device("cuda", 2)


def test_apples_gpu_is_refused():
    with pytest.raises(earmask.EarmaskError, match="Apple's GPU"):
        earmask.load("live", "mps")


@pytest.mark.parametrize(("free_gb", "frames"), [(3, 2**13), (130, 2**18), (0.01, 512)])
def test_blocks_follow_the_free_memory(monkeypatch, free_gb, frames):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (int(free_gb * 1e9), 0))
    for name in ("memory_reserved", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda _: 0)
    assert devices.block_frames(GPU) == frames


def test_a_block_takes_no_more_memory_than_is_allowed_for(name, speech):
    model = earmask.load(name, precision="float32")
    audio = speech.repeat(5)[:240_000]
    assert peak_bytes_of(lambda _: model.enhance(audio, 48_000)) < 500 * devices._BYTES_A_FRAME
