"""Save a mask of any length in constant memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from numpy.typing import NDArray

from earmask.files import atomic_path
from earmask.grid import BANDS

Mask = NDArray[np.float32]  # (channels, frames, 64)

_FRAME_BYTES = 4 * BANDS
_COPY_FRAMES = 1 << 14


@contextmanager
def mask_writer(path: Path, channels: int) -> Iterator[Callable[[Mask], object]]:
    """Yield a function that appends frames to a .npy file of float32 (channels, frames, 64)."""
    # Frames arrive for all channels at once, but the file holds one channel after another.
    with atomic_path(path) as partial, TemporaryFile(dir=partial.parent) as spool:
        yield lambda mask: spool.write(mask.transpose(1, 0, 2).tobytes())

        frames = spool.tell() // (channels * _FRAME_BYTES)
        step = max(_COPY_FRAMES // channels, 1)
        spool.seek(0)
        with partial.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (channels, frames, BANDS)}
            np.lib.format.write_array_header_1_0(file, header)
            origin = file.tell()
            for start in range(0, frames, step):
                block = np.frombuffer(spool.read(step * channels * _FRAME_BYTES), np.float32)
                for channel, gains in enumerate(block.reshape(-1, channels, BANDS).swapaxes(0, 1)):
                    file.seek(origin + (channel * frames + start) * _FRAME_BYTES)
                    file.write(gains.tobytes())
