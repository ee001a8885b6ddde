import shutil
import subprocess
import sys
import threading
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import soxr
import torch

from earmask import EarmaskError
from earmask.audio import read_audio, write_audio
from earmask.cli.main import main
from earmask.inference.graph import GraphStep
from earmask.models import MaskOptions

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @cache
    def export(name, rate):
        path = tmp_path_factory.mktemp("graph") / f"{name}.onnx"
        assert main(["export", "--model", name, "--rate", str(rate), "-o", str(path)]) == 0
        return path

    return export


@pytest.mark.parametrize(("model", "rate"), [("default", 44_100), ("healy2014", 16_000)])
def test_onnx_runtime_matches_torch_for_any_number_of_steps(
    exported, load, noisy, snr_db, model, rate
):
    path, noisy = exported(model, rate), soxr.resample(noisy, 16_000, rate)
    assert b"site-packages" not in path.read_bytes()
    body = onnx.load(path).graph.node[0].attribute[0].g
    assert onnx.TensorProto.DOUBLE not in {
        one.type.tensor_type.elem_type for one in body.value_info
    }
    session = onnxruntime.InferenceSession(path)
    about = session.get_modelmeta().custom_metadata_map
    step, delay = int(about["step_samples"]), int(about["delay_samples"])
    steps = np.pad(noisy, (0, delay + -(len(noisy) + delay) % step)).reshape(-1, step)

    state, parts = np.zeros(session.get_inputs()[1].shape, np.float32), []
    for block in np.split(steps, [1, 3, 40]):
        enhanced, state = session.run(None, {"noisy": block, "state": state})
        parts.append(enhanced.ravel())
    output = np.concatenate(parts)[delay : delay + len(noisy)]
    assert snr_db(load(model, "float32").enhance(noisy, rate), output) > 50


@pytest.mark.parametrize("rate", [24_000, 32_000])
def test_the_traced_step_is_the_packages_own_path(load, noisy, snr_db, rate):
    model, audio = load("live", "float32"), torch.from_numpy(noisy[: rate // 2])
    step = GraphStep(model.module, rate, MaskOptions(floor=0.1))
    state, parts = torch.zeros(step.state_size), []
    for block in audio.split(step.step_samples):
        state, enhanced = step(state, block)
        parts.append(enhanced)
    output = torch.cat(parts)[step.delay_samples :]
    assert snr_db(model.enhance(audio, rate, attenuation_limit_db=20)[: len(output)], output) > 60


def test_a_rate_without_whole_hops_is_refused(load):
    with pytest.raises(EarmaskError, match="multiple of 100 Hz"):
        GraphStep(load("live").module, 22_050, MaskOptions())


def test_the_examples_clean_a_file_and_a_microphone(exported, load, noisy, noise, snr_db, tmp_path):
    """One test for both, so that they share an export."""
    graph, wide = exported("live", 48_000), soxr.resample(noisy, 16_000, 48_000)
    write_audio(tmp_path / "noisy.wav", wide, 48_000)
    command = [sys.executable, "-X", "importtime", EXAMPLES / "clean_file.py", graph]
    done = subprocess.run(
        [*command, "noisy.wav", "clean.wav"], cwd=tmp_path, capture_output=True, check=True
    )
    assert b"torch" not in done.stderr
    assert snr_db(load("live").enhance(wide, 48_000), read_audio(tmp_path / "clean.wav")[0][0]) > 45

    write_audio(
        tmp_path / "noise.wav", soxr.resample(noise.numpy(), 16_000, 48_000), 48_000, "PCM_16"
    )
    for off_db, on_db in levels_in_a_browser(graph, tmp_path):
        assert on_db < off_db - 10


def levels_in_a_browser(graph, folder):
    """The output's level with the switch off and on, for the microphone and then for a file."""
    from playwright.sync_api import sync_playwright

    if not (shutil.which("chromium") and (EXAMPLES / "web/node_modules").is_dir()):
        pytest.skip("the page needs chromium, and npm install in examples/web")
    for path in [*(EXAMPLES / "web").iterdir(), graph]:
        (folder / path.name).unlink(missing_ok=True)
        (folder / path.name).symlink_to(path)
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags.append(f"--use-file-for-fake-audio-capture={folder / 'noise.wav'}")
    with server, sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=flags
        ).new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}")
        page.get_by_text("Ready.").wait_for(timeout=120_000)

        def level_db(is_on, condition):
            page.set_checked("#clean", is_on)
            meter = "document.querySelector('meter').value"
            return page.wait_for_function(
                f"{meter} {condition} && {meter}", timeout=60_000
            ).json_value()

        levels = []
        for start in (
            partial(page.click, "#microphone"),
            partial(page.set_input_files, "#file", folder / "noise.wav"),
        ):
            start()
            off_db = level_db(False, "> -45")
            levels.append((off_db, level_db(True, f"< {off_db - 10}")))
        page.screenshot(path=folder / "page.png")
        server.shutdown()
    return levels
