"""Clean a file with an exported model, without PyTorch or earmask.

earmask export --model live --rate 48000 -o live.onnx
python clean_file.py live.onnx noisy.wav clean.wav
"""

import sys

import numpy as np
import onnxruntime
import soundfile

model, source, target = sys.argv[1:]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # a step is too small to share out
session = onnxruntime.InferenceSession(model, options)
about = {key: int(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
step, delay = about["step_samples"], about["delay_samples"]

noisy, rate = soundfile.read(source, dtype="float32", always_2d=True)
if rate != about["sample_rate"]:
    sys.exit(f"{source} is at {rate} Hz; export the model with --rate {rate}")


def cleaned(channel: np.ndarray) -> np.ndarray:
    # Silence at the end flushes the model's delay out, and fills the last step.
    steps = np.pad(channel, (0, delay + -(len(channel) + delay) % step)).reshape(-1, step)
    state = np.zeros(about["state_size"], np.float32)
    enhanced, _ = session.run(None, {"noisy": steps, "state": state})
    return enhanced.ravel()[delay : delay + len(channel)]


clean = np.stack([cleaned(channel) for channel in noisy.T], axis=1)
soundfile.write(target, clean / max(1, np.abs(clean).max(initial=0)), rate)
