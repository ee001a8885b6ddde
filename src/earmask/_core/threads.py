"""Use the cores for whole clips rather than within operations.

Within one small operation, torch's threads gain little, and they stall on a busy machine.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import torch

_MOST_CORES = 8  # each holds its own clip or block, so this bounds the memory


@contextmanager
def cores_from_torch() -> Iterator[int]:
    """Hold torch to one thread, and yield the number of cores that it was allowed."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield min(threads, _MOST_CORES)
    finally:
        torch.set_num_threads(threads)


def torch_pool(workers: int) -> ThreadPoolExecutor:
    """Threads in which torch keeps to one core each."""
    return ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))


def map_on_cores[Item, Returned](
    work: Callable[[Item], Returned], items: Iterable[Item]
) -> Generator[Returned]:
    """Apply `work` on all cores, and yield the results in order. The caller reads `items`."""
    with cores_from_torch() as cores, torch_pool(cores) as pool:
        ahead: deque[Future[Returned]] = deque()
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > 2 * cores:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
