"""The same code on a CUDA device gives the CPU's answers."""

import json
from contextlib import contextmanager

import pytest
import torch

import earmask
from earmask._core.state import State
from earmask.audio import read_mono
from earmask.cli.main import main
from earmask.data.assembly import assemble
from earmask.data.mixing import draw_batch, mix
from earmask.models import MaskModel
from earmask.training import TrainingBatch
from earmask.training.compose import configure
from earmask.training.losses import LOSSES, loss_of

pytestmark = pytest.mark.gpu
MODELS = ["default", "healy2014", "live"]


@contextmanager
def no_waiting():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("name", ["ams", "rasta_plp", "mfcc"])
def test_features(speech, snr_db, name):
    feature = getattr(earmask.features, name)
    assert snr_db(feature(speech), feature(speech.cuda())) > 80


def test_masks_and_lwhf(speech, noise, snr_db):
    ibm = earmask.ideal_binary_mask(speech, noise)
    assert (
        earmask.ideal_binary_mask(speech.cuda(), noise.cuda()).cpu() == ibm
    ).float().mean() > 0.999
    mask = 0.5 * ibm + 0.2
    on_gpu = earmask.lwhf(mask.cuda(), speech.cuda(), noise.cuda())
    assert float(on_gpu) == pytest.approx(float(earmask.lwhf(mask, speech, noise)), abs=1e-4)
    expected = earmask.resynthesise(speech, mask)
    assert snr_db(expected, earmask.resynthesise(speech.cuda(), mask.cuda())) > 100


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("rate", [16_000, 44_100])
@pytest.mark.parametrize(("precision", "agreement_db"), [("float32", 80), ("bfloat16", 35)])
def test_enhance_and_stream(speech, noise, snr_db, name, rate, precision, agreement_db):
    noisy = torch.stack([speech + noise, speech + 0.3 * noise])
    expected = earmask.load(name, precision="float32").enhance(noisy, rate)
    model = earmask.load(name, "cuda", precision)
    whole = model.enhance(noisy.cuda(), rate)
    assert whole.is_cuda
    assert snr_db(expected, whole) > agreement_db
    stream = model.stream(rate)
    parts = [*map(stream.push, noisy.split(5000, dim=1)), stream.flush()]
    assert snr_db(whole, torch.cat(parts, dim=1)) > max(agreement_db, 40)


@pytest.mark.parametrize("name", MODELS)
def test_inference_step_never_waits(speech, name):
    module, block = earmask.load(name, "cuda").module, speech[None, :32_000].cuda()

    def step():
        return module(block, State()).audio

    first = step()
    with no_waiting():
        second = step()
    torch.testing.assert_close(first, second)


@pytest.mark.parametrize("experiment", ["default", "healy2014"])
def test_training_step_agrees_and_never_waits(experiment, snr_db):
    config = configure([f"experiment={experiment}", "data.clip_s=2"])
    draws = draw_batch(assemble(config.data, config.mixing).train, 0, 0, range(16))
    module, weights = MaskModel(config.model).eval(), dict.fromkeys(LOSSES, 1)
    expected = loss_of(TrainingBatch(module, *mix(draws)), weights).detach()
    draws = torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.cuda, draws)
    assert (
        snr_db(expected, loss_of(TrainingBatch(module.cuda(), *mix(draws)), weights).detach()) > 40
    )
    with no_waiting():
        loss_of(TrainingBatch(module.train(), *mix(draws)), weights).mean().backward()


def test_bench_trains_and_times(tmp_path):
    options = ["--model", "live", "--batch", "4", "--budget", "0.02", "-o", str(tmp_path)]
    assert main(["bench", "--device", "cuda", *options]) == 0
    report = json.loads((tmp_path / "bench.json").read_text())
    assert report["gpu"] == torch.cuda.get_device_name()
    assert {"enhance", "stream", "training"} <= {row["stage"] for row in report["results"]}


def test_a_folder_is_enhanced_in_batches(corpus, tmp_path, snr_db):
    for device in ("cpu", "cuda"):
        options = ["--device", device, "--precision", "float32", "-o", f"{tmp_path}/{device}"]
        assert main(["enhance", str(corpus / "pairs/noisy"), *options]) == 0
    for path in (corpus / "pairs/noisy").iterdir():
        assert snr_db(*(read_mono(tmp_path / side / path.name) for side in ("cpu", "cuda"))) > 80


def test_a_long_recording(speech):
    long = speech.repeat(250).cuda()
    assert earmask.load("live", "cuda").enhance(long, 16_000).shape == long.shape
