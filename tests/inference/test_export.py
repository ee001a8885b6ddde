import numpy as np
import onnxruntime

from earmask.cli.main import main


def test_onnx_runtime_matches_torch_at_other_lengths(tmp_path, load, name, noisy, snr_db):
    path = tmp_path / "model.onnx"
    assert main(["export", "--model", name, "-o", str(path)]) == 0
    assert b"site-packages" not in path.read_bytes()
    session = onnxruntime.InferenceSession(path)
    about = session.get_modelmeta().custom_metadata_map
    step, delay = int(about["step_samples"]), int(about["delay_samples"])
    steps = np.pad(noisy, (0, delay + -(len(noisy) + delay) % step)).reshape(-1, step)

    state = {arg.name: np.zeros(arg.shape, np.float32) for arg in session.get_inputs()[1:]}
    parts = []
    for block in np.split(steps, [1, 3, 40]):
        enhanced, *values = session.run(None, {"noisy": block, **state})
        state = dict(zip(state, values, strict=True))
        parts.append(enhanced.ravel())
    output = np.concatenate(parts)[delay : delay + len(noisy)]
    assert snr_db(load(name, "float32").enhance(noisy, 16_000), output) > 60
