"""Put decoded audio where its timestamps say, so that it stays in step with the picture."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from earmask._core.errors import EarmaskError
from earmask.audio.formats import Audio, Blocks, Damage

_TOLERANCE_S = 0.008  # timestamps are rounded, but no codec's frame is this short
_PIECES_AHEAD = 12
_RESTART_S = 0.5  # time that runs back by more belongs to another file, joined on
_LONGEST_GAP_S = 6 * 3600
_LONGEST_PAGE_S = 5  # Ogg shows a gap only once the page after it has ended
_LEAST_LOSS_S = 0.005


class Piece(NamedTuple):
    """Some decoded samples.

    Attributes:
        time_s: Their timestamp, or None if they simply follow on.
        lost_s: About how long the bytes that were passed over before them would have played.
        is_damaged: Whether a packet before them failed to decode.
    """

    audio: Audio
    time_s: float | None = None
    lost_s: float = 0
    is_damaged: bool = False


class Timeline:
    """Fills gaps with silence, drops overlaps, and lists in `damage` the gaps that lost audio."""

    def __init__(self, sample_rate: int, channels: int, origin_s: float) -> None:
        self._rate, self._channels, self._origin_s = sample_rate, channels, origin_s
        self._samples = self._silent_samples = 0
        self.damage: list[Damage] = []

    def placed(self, pieces: Iterator[Piece], block_samples: int) -> Blocks:
        """The audio from the origin on. No piece of silence is longer than `block_samples`."""
        ahead: deque[Piece] = deque()
        lost_s, lost_at = 0.0, 0
        for arrived in chain(pieces, [None] * _PIECES_AHEAD):
            if arrived:
                ahead.append(arrived)
            if not ahead or (arrived and len(ahead) <= _PIECES_AHEAD):
                continue
            gap_s, piece = self._gap_s(ahead), ahead.popleft()
            # A gap in which no bytes went missing was made on purpose.
            if piece.lost_s:
                lost_s, lost_at = piece.lost_s, self._samples
            is_recent = self._samples - lost_at < _LONGEST_PAGE_S * self._rate
            if gap_s > 0 and (piece.is_damaged or (is_recent and lost_s > gap_s / 3)):
                self.add_loss(gap_s)
            gap = round(gap_s * self._rate)
            self._silent_samples += max(gap, 0)
            if self._silent_samples > _LONGEST_GAP_S * self._rate:
                raise EarmaskError(f"its timestamps leave over {_LONGEST_GAP_S // 3600} h of gaps")
            for start in range(0, gap, block_samples):
                yield np.zeros((self._channels, min(gap - start, block_samples)), np.float32)
            audio = piece.audio[:, max(-gap, 0) :]
            if len(audio) < self._channels:
                audio = audio.repeat(self._channels, 0)
            self._samples += max(gap, 0) + audio.shape[1]
            yield audio

    def add_loss(self, seconds: float) -> None:
        """Note that audio is missing from the present point on."""
        if seconds >= _LEAST_LOSS_S:
            self.damage.append(Damage(start_s := self._samples / self._rate, start_s + seconds))

    def _gap_s(self, ahead: deque[Piece]) -> float:
        """How far the next piece lies after its place, or before it if that is negative."""
        if ahead[0].time_s is None:
            return ahead[0].lost_s
        end_s = self._origin_s + self._samples / self._rate
        if abs(first := ahead[0].time_s - end_s) < _TOLERANCE_S:
            return 0
        # Only what the following pieces confirm counts, so jitter and a stray timestamp do not.
        gaps_s = []
        for piece in ahead:
            if piece.time_s is not None:
                gaps_s.append(piece.time_s - end_s)
            end_s += piece.audio.shape[1] / self._rate
        gap_s = max(min(gaps_s), 0) if first > 0 else min(max(gaps_s), 0)
        if gap_s < -_RESTART_S and self._samples:
            self._origin_s += gap_s
            return 0
        return gap_s if abs(gap_s) >= _TOLERANCE_S else 0
