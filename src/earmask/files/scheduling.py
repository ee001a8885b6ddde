"""Put recordings into batches, and share the batches out among the cores."""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import as_completed
from threading import Event

from earmask._core.threads import cores_from_torch, torch_pool
from earmask.audio import AudioInfo, read_info
from earmask.files.jobs import Job

Batch = list[Job]
OnProgress = Callable[[float], object]  # takes seconds of audio, summed over channels

_LEAST_CLIP_S = 0.5  # what even an empty clip takes up in a batch, as it has a tail to flush


def read_headers(jobs: Sequence[Job]) -> dict[Job, AudioInfo]:
    """What each recording says of itself. A pipe or a bad file has no entry."""
    return {job: info for job in jobs if (info := read_info(job.source))}


def in_batches(
    jobs: Sequence[Job],
    headers: Mapping[Job, AudioInfo],
    most_s: float,
    most_channels: float = math.inf,
) -> list[Batch]:
    """Recordings of one rate and like length, up to `most_s` over all channels, with padding.

    One that is longer, has over `most_channels`, or is of unknown length, is a batch of its own.
    The longest come first, so that no core is left alone with a long file at the end.
    """
    known = {
        job: info
        for job, info in headers.items()
        if info.samples and info.channels <= most_channels
    }
    batches = [[job] for job in jobs if job not in known]
    unfilled: dict[int, tuple[Batch, int]] = {}  # by rate, with the channels that it holds
    for job in sorted(known, key=lambda job: known[job].seconds, reverse=True):
        info = known[job]
        batch, channels = unfilled.get(info.sample_rate, ([], 0))
        channels += info.channels
        if not batch or channels * max(known[batch[0]].seconds, _LEAST_CLIP_S) > most_s:
            batch, channels = [], info.channels
            batches.append(batch)
        batch.append(job)
        unfilled[info.sample_rate] = batch, channels
    return batches


def run_batches[Returned](
    work: Callable[[Batch, int, OnProgress], list[Returned]],
    batches: Sequence[Batch],
    on_progress: OnProgress,
) -> Generator[Returned]:
    """Call `work(batch, cores, on_progress)` on as many cores as torch is allowed.

    Results come as each batch ends. `on_progress` is called from any thread.
    """
    abandoned = Event()

    def advance(seconds: float) -> None:
        if abandoned.is_set():
            raise KeyboardInterrupt
        on_progress(seconds)

    with cores_from_torch() as cores:
        if len(batches) < 2:
            # In this thread, where Ctrl-C interrupts a wait for standard input.
            yield from (result for batch in batches for result in work(batch, cores, advance))
            return
        workers = min(len(batches), cores)
        pool = torch_pool(workers)
        try:
            futures = [pool.submit(work, batch, cores // workers, advance) for batch in batches]
            for future in as_completed(futures):
                yield from future.result()
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)
