"""Enhance recordings from files or a pipe, in constant memory and on several cores."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import as_completed
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from io import BufferedReader, BufferedWriter, FileIO
from pathlib import Path
from threading import Event
from typing import Any

import torch

from earmask.audio import AudioInfo, AudioReader, AudioWriter
from earmask.audio.pipes import PipeReader, PipeWriter
from earmask.errors import EarmaskError
from earmask.inference.blocks import (
    Lane,
    Step,
    mark_last,
    steps_in_turn,
    steps_overlapped,
    torch_pool,
)
from earmask.inference.enhancer import Enhancer
from earmask.inference.jobs import PIPE, STDIN, STDOUT, Job
from earmask.inference.mask_file import mask_writer
from earmask.inference.overview import Overview

# Over all channels. Long enough to hide the cost of a call, and short enough to stay in cache.
_BLOCK_SECONDS = 12.8
# Each core holds its own blocks, so this bounds the memory.
_MOST_CORES = 8


@dataclass(frozen=True)
class Outcome:
    job: Job
    error: str | None = None
    clipped_samples: int = 0


@dataclass(frozen=True)
class FileEnhancer:
    """A model, and what to do with each recording.

    Attributes:
        stream_options: for `Enhancer.stream`.
        draw: writes a job's picture.
        encoding: of the output; None keeps the input's.
        raw_input: describes standard input if that is raw PCM.
        raw_output: whether standard output is raw PCM rather than a WAV stream.
    """

    model: Enhancer
    stream_options: dict[str, Any]
    draw: Callable[[Overview, Path], None]
    encoding: str | None = None
    downmix: bool = False
    raw_input: AudioInfo | None = None
    raw_output: bool = False

    def run(
        self, jobs: Sequence[Job], on_progress: Callable[[float], object]
    ) -> Generator[Outcome]:
        """Do the jobs on as many cores as torch is allowed, and yield how each went as it ends.

        `on_progress` is given seconds of audio, summed over channels, from any thread.
        """
        threads = torch.get_num_threads()
        cores = min(threads, _MOST_CORES)
        # Within one small operation, torch's threads gain little and stall on a busy machine.
        torch.set_num_threads(1)
        try:
            if len(jobs) > 1:
                yield from self._run_together(jobs, cores, on_progress)
            elif jobs:
                # In this thread, where Ctrl-C interrupts a wait for standard input.
                yield self._attempt(jobs[0], cores, on_progress)
        finally:
            torch.set_num_threads(threads)

    def _run_together(
        self, jobs: Sequence[Job], cores: int, on_progress: Callable[[float], object]
    ) -> Generator[Outcome]:
        abandoned = Event()

        def advance(seconds: float) -> None:
            if abandoned.is_set():
                raise KeyboardInterrupt
            on_progress(seconds)

        workers = min(len(jobs), cores)
        pool = torch_pool(workers)
        try:
            futures = [pool.submit(self._attempt, job, cores // workers, advance) for job in jobs]
            yield from (future.result() for future in as_completed(futures))
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)

    def _attempt(self, job: Job, cores: int, on_progress: Callable[[float], object]) -> Outcome:
        try:
            return Outcome(job, clipped_samples=self._enhance(job, cores, on_progress))
        except BrokenPipeError:
            raise
        except (EarmaskError, OSError) as error:
            name = PipeReader.path if job.source == PIPE else job.source
            return Outcome(job, f"{name}: {str(error).removeprefix(f'{name}: ')}")

    def _enhance(self, job: Job, cores: int, on_progress: Callable[[float], object]) -> int:
        with ExitStack() as stack:
            reader = self._open_reader(job.source, stack)
            info = replace(reader.info, channels=1) if self.downmix else reader.info
            steps = stack.enter_context(closing(self._steps(job, reader, info.channels, cores)))
            writer = job.audio and self._open_writer(job.audio, info, stack)
            save_mask = job.mask and stack.enter_context(mask_writer(job.mask, info.channels))
            overview = job.picture and Overview(info.sample_rate)
            for step in steps:
                if writer:
                    writer.write(step.enhanced)
                if save_mask:
                    save_mask(step.mask)
                if overview:
                    overview.add(step)
                on_progress(step.noisy.shape[1] * reader.info.channels / info.sample_rate)
            if overview and job.picture:
                self.draw(overview, job.picture)
            return writer.clipped_samples if writer else 0

    def _steps(
        self, job: Job, reader: AudioReader | PipeReader, channels: int, cores: int
    ) -> Generator[Step]:
        rate = reader.info.sample_rate
        block_samples = max(round(_BLOCK_SECONDS * rate / reader.info.channels), 1)
        blocks = reader.blocks(block_samples)
        if self.downmix:
            blocks = (block.mean(axis=0, keepdims=True) for block in blocks)
        overlap = cores > 1 and job.source != PIPE and reader.info.samples > block_samples
        workers = min(cores, channels) if overlap else 1
        lanes = [
            Lane(
                self.model,
                rate,
                range(channels * lane // workers, channels * (lane + 1) // workers),
                keep_mask=bool(job.mask or job.picture),
                **self.stream_options,
            )
            for lane in range(workers)
        ]
        marked = mark_last(blocks, channels, is_live=job.source == PIPE)
        if overlap:
            return steps_overlapped(lanes, marked)
        return steps_in_turn(lanes, marked)

    def _open_reader(self, source: Path, stack: ExitStack) -> AudioReader | PipeReader:
        if source == PIPE:
            return PipeReader(BufferedReader(FileIO(STDIN, closefd=False)), self.raw_input)
        return stack.enter_context(AudioReader(source))

    def _open_writer(
        self, path: Path, info: AudioInfo, stack: ExitStack
    ) -> AudioWriter | PipeWriter:
        info = replace(info, encoding=self.encoding or info.encoding)
        if path == PIPE:
            pipe = stack.enter_context(BufferedWriter(FileIO(STDOUT, "w", closefd=False)))
            return PipeWriter(pipe, replace(info, container="RAW" if self.raw_output else "WAV"))
        writer = AudioWriter(path, info)
        if self.encoding not in (None, writer.encoding):
            raise EarmaskError(f"{path.suffix} cannot hold that encoding; add --format wav")
        return stack.enter_context(writer)


def channel_seconds(source: Path) -> float:
    """The work that a file's header promises, or 0 if it cannot be read."""
    try:
        with AudioReader(source) as reader:
            return reader.info.seconds * reader.info.channels
    except EarmaskError:
        return 0
