"""Read the items' transcripts, and score typed answers against them."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from earmask.tables import read_table

_ALIASES = {
    **dict.fromkeys(["file", "name"], "item"),
    **dict.fromkeys(["text", "sentence", "label", "spoken"], "transcript"),
}


def read_transcripts(source: Path, items: Iterable[str]) -> dict[str, str]:
    """The text of those items that have one.

    Args:
        source: The speech folder, with NAME.txt beside each recording, or a table with the
            columns `item` and `transcript`.
        items: Paths within the speech folder, without their suffix.
    """
    if source.is_dir():
        from earmask.metrics.words import transcript_of  # which loads torch

        texts = {item: transcript_of(source / f"{item}.wav") for item in items}
    else:
        table = read_table(source, ["item", "transcript"], aliases=_ALIASES)
        listed: dict[str, str] = {}
        for row in table:
            text = row["transcript"]
            if listed.setdefault(row["item"].replace("\\", "/"), text) != text:
                raise row.error("item", f"{row['item']!r} has another transcript already")
        table.name_unused()
        # A table may give each file's name with its suffix.
        stems = {name.removesuffix(PurePosixPath(name).suffix): t for name, t in listed.items()}
        texts = {item: listed.get(item) or stems.get(item) for item in items}
    return {item: " ".join(text.split()) for item, text in texts.items() if text and text.strip()}


def score_words(spoken: str, heard: str) -> tuple[int, int]:
    """The number of words right, and of words spoken. Case and punctuation do not count.

    Example:
        >>> score_words("The birch canoe slid.", "a birch canoe")
        (2, 4)
    """
    from earmask.metrics.words import count_words_right, words_of  # which loads torch

    words = words_of(spoken)
    return count_words_right(words, words_of(heard)), len(words)
