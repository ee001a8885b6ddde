"""Enhance recordings from files or a pipe, in constant memory."""

from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from io import BufferedWriter, FileIO
from pathlib import Path
from typing import Any

from earmask._core.errors import EarmaskError
from earmask.audio import AudioInfo, AudioReader, AudioWriter
from earmask.audio.formats import Audio
from earmask.audio.pipes import STDOUT, PipeReader, PipeWriter, standard_input
from earmask.files.blocks import (
    Lane,
    Step,
    mark_last,
    steps_in_turn,
    steps_overlapped,
    steps_together,
)
from earmask.files.jobs import PIPE, Job
from earmask.files.mask_file import mask_writer
from earmask.files.overview import Overview
from earmask.files.scheduling import Batch, OnProgress
from earmask.inference.enhancer import Enhancer

# Over all channels. Long enough to hide the cost of a call; on a CPU, short enough for the cache.
_BLOCK_SECONDS = {"cpu": 12.8, "cuda": 300.0}


@dataclass(frozen=True)
class JobResult:
    """`was_stopped` says that Ctrl-C ended a live recording, and what had arrived is kept."""

    job: Job
    error: str | None = None
    clipped_samples: int = 0
    was_stopped: bool = False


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

    @property
    def _block_s(self) -> float:
        """The audio that the model takes at once, over all channels."""
        return _BLOCK_SECONDS[self.model.device.type]

    @property
    def batch_s(self) -> float:
        """The most audio in a batch of whole recordings.

        In bfloat16 a file's rounding would depend on its batch, which a CPU's gain is not worth.
        A network without a state might look ahead into the padding.
        """
        is_worth_it = self.model.device.type == "cuda" or self.model.precision != "bfloat16"
        return self._block_s if is_worth_it and self.model.module.can_stream else 0

    def enhance(self, batch: Batch, cores: int, on_progress: OnProgress) -> list[JobResult]:
        """Do a batch's jobs, and say how each went."""
        works = [partial(self._enhance_alone, job, cores) for job in batch]
        if len(batch) > 1:
            with suppress(EarmaskError):  # one at a time, only the bad file will fail
                works = self._enhance_together(batch)
        return [_attempt(job, work, on_progress) for job, work in zip(batch, works, strict=True)]

    def _enhance_together(self, batch: Batch) -> list[partial[JobResult]]:
        """Read and mask whole recordings of one rate. What is returned writes each."""
        infos, clips = [], []
        for job in batch:
            with AudioReader(job.source) as reader:
                infos.append(reader.info)
                clips.append(self._mixed(reader.read()))
        rate = infos[0].sample_rate
        steps = steps_together(partial(self._lane, batch, rate), clips, rate)
        return [
            partial(self._write, job, info, [step])
            for job, info, step in zip(batch, infos, steps, strict=True)
        ]

    def _enhance_alone(self, job: Job, cores: int, on_progress: OnProgress) -> JobResult:
        opened = standard_input(self.raw_input) if job.source == PIPE else AudioReader(job.source)
        with opened as reader, closing(self._steps(job, reader, cores)) as steps:
            result = self._write(job, reader.info, steps, on_progress)
        return replace(result, was_stopped=isinstance(reader, PipeReader) and reader.was_stopped)

    def _steps(self, job: Job, reader: AudioReader | PipeReader, cores: int) -> Generator[Step]:
        info, is_live = reader.info, job.source == PIPE
        channels = 1 if self.downmix else info.channels
        block_samples = max(round(self._block_s * info.sample_rate / info.channels), 1)
        blocks = map(self._mixed, reader.blocks(block_samples))
        overlap = cores > 1 and not is_live and info.samples > block_samples
        count = min(cores, channels) if overlap and self.model.device.type == "cpu" else 1
        shares = (range(channels * n // count, channels * (n + 1) // count) for n in range(count))
        lanes = [self._lane([job], info.sample_rate, share) for share in shares]
        marked = mark_last(blocks, channels, is_live=is_live)
        return (steps_overlapped if overlap else steps_in_turn)(lanes, marked)

    def _lane(self, batch: Batch, sample_rate: int, channels: range) -> Lane:
        keep_mask = any(job.mask or job.picture for job in batch)
        return Lane(self.model, sample_rate, channels, keep_mask, **self.stream_options)

    def _mixed(self, audio: Audio) -> Audio:
        return audio.mean(axis=0, keepdims=True) if self.downmix else audio

    def _write(
        self, job: Job, source: AudioInfo, steps: Iterable[Step], on_progress: OnProgress
    ) -> JobResult:
        info = replace(source, channels=1) if self.downmix else source
        filterbank = self.model.filterbank
        overview = job.picture and Overview(info.sample_rate, filterbank)
        with ExitStack() as stack:
            # The audio is closed first, so that if it fails, nothing else appears.
            save_mask = job.mask and stack.enter_context(
                mask_writer(job.mask, info.channels, filterbank.bands)
            )
            writer = job.audio and self._open_writer(job.audio, info, stack)
            for step in steps:
                if writer:
                    writer.write(step.enhanced)
                if save_mask:
                    save_mask(step.mask)
                if overview:
                    overview.add(step)
                on_progress(step.noisy.shape[1] * source.channels / source.sample_rate)
        if overview and job.picture:
            self.draw(overview, job.picture)
        return JobResult(job, clipped_samples=writer.clipped_samples if writer else 0)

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


def _attempt(
    job: Job, work: Callable[[OnProgress], JobResult], on_progress: OnProgress
) -> JobResult:
    try:
        return work(on_progress)
    except BrokenPipeError:
        raise
    except (EarmaskError, OSError) as error:
        name = PipeReader.path if job.source == PIPE else job.source
        return JobResult(job, f"{name}: {str(error).removeprefix(f'{name}: ')}")
