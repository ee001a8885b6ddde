"""Enhance recordings from files or a pipe, in constant memory."""

import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from io import BufferedWriter, FileIO
from pathlib import Path
from typing import Any

from earmask._core.devices import block_frames
from earmask._core.errors import EarmaskError
from earmask._core.grid import FRAME_RATE
from earmask.audio import AudioInfo, AudioReader, AudioWriter
from earmask.audio.formats import FLOAT_ENCODINGS, LOSSY_ENCODINGS, Audio
from earmask.audio.limiter import Limiter
from earmask.audio.pipes import STDOUT, PipeReader, PipeWriter, standard_input
from earmask.files.blocks import (
    ChannelStream,
    EnhancedBlock,
    enhance_in_turn,
    enhance_overlapped,
    enhance_together,
    mark_last,
)
from earmask.files.jobs import PIPE, Job
from earmask.files.mask_file import mask_writer
from earmask.files.overview import Overview
from earmask.files.provenance import Provenance
from earmask.files.scheduling import Batch, OnProgress
from earmask.inference.enhancer import Enhancer

_MOST_BLOCK_S = 300  # over all channels
_LOSSY_CEILING = 10 ** (-1 / 20)  # a lossy codec moves the peaks


@dataclass(frozen=True)
class JobResult:
    """How a job went.

    Attributes:
        error: Why it failed, or what its output lacks.
        warning: A loss too short to count as a failure.
        was_stopped: Ctrl-C ended a live recording, and what had arrived is kept.
    """

    job: Job
    error: str | None = None
    warning: str | None = None
    was_stopped: bool = False


@dataclass(frozen=True)
class FileEnhancer:
    """A model, and what to do with each recording.

    Attributes:
        stream_options: for `Enhancer.stream`.
        draw: writes a job's picture.
        provenance: notes what each output was made from.
        encoding: of the output; None keeps the input's.
        raw_input: describes standard input if that is raw PCM.
        raw_output: whether standard output is raw PCM rather than a WAV stream.
    """

    model: Enhancer
    stream_options: dict[str, Any]
    draw: Callable[[Overview, Path], None]
    provenance: Provenance
    encoding: str | None = None
    downmix: bool = False
    raw_input: AudioInfo | None = None
    raw_output: bool = False

    @property
    def _block_s(self) -> float:
        """The audio that the model takes at once, over all channels."""
        return min(2 * block_frames(self.model.device) / FRAME_RATE, _MOST_BLOCK_S)

    @property
    def batch_s(self) -> float:
        """The most audio in a batch of whole recordings.

        In bfloat16 a file's rounding would depend on its batch, which a CPU's gain is not worth.
        A network without a state might look ahead into the padding.
        """
        is_worth_it = self.model.device.type == "cuda" or self.model.precision != "bfloat16"
        return self._block_s if is_worth_it and self.model.module.can_stream else 0

    @property
    def links_channels(self) -> bool:
        return self.stream_options["link_channels"] and not self.downmix

    def enhance(self, batch: Batch, cores: int, on_progress: OnProgress) -> list[JobResult]:
        """Do a batch's jobs, and say how each went."""
        works = [partial(self._enhance_alone, job, cores) for job in batch]
        if len(batch) > 1:
            with suppress(EarmaskError):  # one at a time, only the bad file will fail
                works = self._enhance_together(batch)
        return [
            self._attempt(job, work, on_progress) for job, work in zip(batch, works, strict=True)
        ]

    def _enhance_together(self, batch: Batch) -> list[partial[JobResult]]:
        """Read and mask whole recordings of one rate. What is returned writes each."""
        infos, clips = [], []
        for job in batch:
            with AudioReader(job.source) as reader:
                infos.append(reader.info)
                clips.append(self._mixed(reader.read()))
            if damage := reader.describe_damage():
                raise EarmaskError(damage)
        rate = infos[0].sample_rate
        stream = self._stream(batch, rate, range(sum(map(len, clips))), link_channels=False)
        finished = enhance_together(stream, clips, rate)
        return [
            partial(self._write, job, info, [part], stream.lag_samples)
            for job, info, part in zip(batch, infos, finished, strict=True)
        ]

    def _enhance_alone(self, job: Job, cores: int, on_progress: OnProgress) -> JobResult:
        opened = standard_input(self.raw_input) if job.source == PIPE else AudioReader(job.source)
        with opened as reader:
            info, is_live = reader.info, job.source == PIPE
            block_samples = max(round(self._block_s * info.sample_rate / info.channels), 1)
            overlap = cores > 1 and not is_live and info.samples > block_samples
            streams = self._streams(job, info, cores if overlap else 1)
            blocks = map(self._mixed, reader.blocks(block_samples))
            marked = mark_last(blocks, 1 if self.downmix else info.channels, is_live=is_live)
            finished = (
                enhance_overlapped(streams, marked, cores)
                if overlap
                else enhance_in_turn(streams, marked)
            )
            with closing(finished):
                self._write(job, info, finished, streams[0].lag_samples, on_progress)
        if isinstance(reader, PipeReader):
            return JobResult(job, was_stopped=reader.was_stopped)
        if reader.is_badly_damaged:
            return JobResult(job, f"{reader.describe_damage()}; the rest is in the output")
        return JobResult(job, warning=reader.describe_damage())

    def _streams(self, job: Job, info: AudioInfo, cores: int) -> list[ChannelStream]:
        """Open the job's streams. Separate channels are shared out among a CPU's cores."""
        channels = 1 if self.downmix else info.channels
        can_share = self.model.device.type == "cpu" and not self.links_channels
        count = min(cores, channels) if can_share else 1
        shares = (range(channels * n // count, channels * (n + 1) // count) for n in range(count))
        return [self._stream([job], info.sample_rate, share) for share in shares]

    def _stream(
        self, batch: Batch, sample_rate: int, channels: range, **options: Any
    ) -> ChannelStream:
        keep_mask = any(job.mask or job.picture for job in batch)
        return ChannelStream(
            self.model, sample_rate, channels, keep_mask, **self.stream_options | options
        )

    def _mixed(self, audio: Audio) -> Audio:
        return audio.mean(axis=0, keepdims=True) if self.downmix else audio

    def _write(
        self,
        job: Job,
        source: AudioInfo,
        finished: Iterable[EnhancedBlock],
        lag_samples: int,
        on_progress: OnProgress,
    ) -> JobResult:
        info, filterbank = source, self.model.filterbank
        if self.downmix:
            info = replace(
                source, channels=1, layout=None, bit_rate=source.bit_rate // source.channels
            )
        overview = job.picture and Overview(info.sample_rate, filterbank)
        with ExitStack() as stack:
            # The audio is closed first, so that if it fails, nothing else appears.
            masks = job.mask and mask_writer(job.mask, info.channels, filterbank.bands)
            save_mask = masks and stack.enter_context(masks)
            writer = job.audio and self._open_writer(job.audio, job.source, info, stack)
            ceiling = _ceiling(writer.encoding) if writer else math.inf
            limit = Limiter(info.sample_rate, ceiling, lag_samples)
            for part in finished:
                if writer:
                    writer.write(limit(part.enhanced))
                if save_mask:
                    save_mask(part.mask)
                if overview:
                    overview.add(part)
                on_progress(part.noisy.shape[1] * source.channels / source.sample_rate)
        if overview and job.picture:
            self.draw(overview, job.picture)
        return JobResult(job)

    def _open_writer(
        self, path: Path, source: Path, info: AudioInfo, stack: ExitStack
    ) -> AudioWriter | PipeWriter:
        # Only what FFmpeg reads can have a picture.
        has_picture = source != PIPE and info.is_estimate
        info = replace(info, encoding=self.encoding or info.encoding)
        if path == PIPE:
            pipe = stack.enter_context(BufferedWriter(FileIO(STDOUT, "w", closefd=False)))
            return PipeWriter(pipe, replace(info, container="RAW" if self.raw_output else "WAV"))
        writer = AudioWriter(path, info, source if has_picture else None)
        if self.encoding not in (None, writer.encoding):
            raise EarmaskError(f"{path.suffix} cannot hold that encoding; add --format wav")
        return stack.enter_context(writer)

    def _attempt(
        self, job: Job, work: Callable[[OnProgress], JobResult], on_progress: OnProgress
    ) -> JobResult:
        try:
            result = work(on_progress)
            self.provenance.record(job, is_incomplete=result.error is not None)
        except BrokenPipeError:
            raise
        except (EarmaskError, OSError) as error:
            name = PipeReader.path if job.source == PIPE else job.source
            return JobResult(job, f"{name}: {str(error).removeprefix(f'{name}: ')}")
        return result


def _ceiling(encoding: str) -> float:
    if encoding in FLOAT_ENCODINGS:
        return math.inf
    return _LOSSY_CEILING if encoding in LOSSY_ENCODINGS else 1
