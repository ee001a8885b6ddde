"""Randomise and counterbalance the order in which each listener hears the stimuli."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from earmask._core.errors import EarmaskError
from earmask.study.responses import QUIET, Cell

UNAIDED, AIDED = "unaided", "nal-r"
ANSWERS = "answers"
_LONGEST_SLUG = 60


def seeded(seed: int, *names: object) -> np.random.Generator:
    """A generator for one named draw, which adding items, conditions or listeners leaves alone."""
    return np.random.default_rng(list(repr((seed, *names)).encode()))


def slug(name: str) -> str:
    """A name that is safe as one part of a path. A long one keeps its ends and a checksum."""
    safe = re.sub(r"[^\w.-]+|^\.", "_", name) or "_"
    if len(safe) <= _LONGEST_SLUG:
        return safe
    return f"{safe[:25]}-{zlib.crc32(safe.encode()):08x}-{safe[-25:]}"


def set_aside(items: Iterable[str], count: int, seed: int) -> set[str]:
    """The items that every listener practises with, and that nobody is tested on."""
    distinct = sorted(set(items))
    if count and not 0 < count < len(distinct):
        raise EarmaskError(f"{count} of {len(distinct)} items cannot be kept for practice")
    return set(seeded(seed, "practice").permutation(distinct)[:count].tolist())


def listener_order(
    stimuli: Iterable[tuple[str, Cell]], listener: str, seed: int, rotation: int | None = None
) -> dict[Cell, list[str]]:
    """A listener's blocks in random order, each with its items shuffled.

    With a `rotation`, the items are cut into one list for each condition, and the lists move on by
    that many conditions. Successive rotations form a Latin square.
    """
    blocks: dict[Cell, list[str]] = defaultdict(list)
    for item, cell in stimuli:
        blocks[cell].append(item)
    cells, rng = list(blocks), seeded(seed, listener)
    if rotation is not None:
        deck = seeded(seed, "lists").permutation(blocks[cells[0]]).tolist()
        if len(deck) < len(cells):
            raise EarmaskError(
                f"{len(deck)} items cannot be dealt out among {len(cells)} conditions"
            )
        blocks = {c: deck[(i + rotation) % len(cells) :: len(cells)] for i, c in enumerate(cells)}
    shuffled = (cells[index] for index in rng.permutation(len(cells)))
    return {cell: rng.permutation(blocks[cell]).tolist() for cell in shuffled}


def healy_order(cells: Sequence[Cell], rng: np.random.Generator) -> list[Cell]:
    """Noises at random, and SNRs at random within each; their conditions together; quiet last.

    Example:
        >>> cells = [Cell(condition="quiet"), Cell("", "babble", -5, "unprocessed")]
        >>> [cell.condition for cell in healy_order(cells, np.random.default_rng(0))]
        ['unprocessed', 'quiet']
    """
    draws: dict[object, float] = defaultdict(rng.random)
    return sorted(
        cells,
        key=lambda c: (c.condition == QUIET, draws[c.noise], draws[c.noise, c.snr_db], draws[c]),
    )
