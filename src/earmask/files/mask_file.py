"""Save a mask of any length in constant memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from numpy.typing import NDArray

from earmask._core.atomic import atomic_path

Mask = NDArray[np.float32]  # (channels, frames, bands)

_COPY_FRAMES = 1 << 14


@contextmanager
def mask_writer(path: Path, channels: int, bands: int) -> Iterator[Callable[[Mask], object]]:
    """Yield a function that appends frames to a .npy file of float32 (channels, frames, bands)."""
    frame_bytes = 4 * bands
    # Frames arrive for all channels at once, but the file holds one channel after another.
    with atomic_path(path) as partial, TemporaryFile(dir=partial.parent) as spool:
        yield lambda mask: spool.write(mask.transpose(1, 0, 2).tobytes())

        frames = spool.tell() // (channels * frame_bytes)
        step = max(_COPY_FRAMES // channels, 1)
        spool.seek(0)
        with partial.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (channels, frames, bands)}
            np.lib.format.write_array_header_1_0(file, header)
            origin = file.tell()
            for start in range(0, frames, step):
                block = np.frombuffer(spool.read(step * channels * frame_bytes), np.float32)
                for channel, gains in enumerate(block.reshape(-1, channels, bands).swapaxes(0, 1)):
                    file.seek(origin + (channel * frames + start) * frame_bytes)
                    file.write(gains.tobytes())
