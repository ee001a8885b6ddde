"""Tables of phonetic features, and the many ways in which people spell a sound."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from earmask._core.errors import EarmaskError
from earmask.tables import NOTES, read_table

MAX_SOUNDS = 200
MAX_FEATURES = 50


_ALIASES = dict.fromkeys(["consonant", "vowel", "phoneme"], "sound")
_DIGRAPHS = {"θ": "th", "ð": "dh", "ʃ": "sh", "ʒ": "zh", "ɡ": "g"}


@dataclass(frozen=True)
class FeatureTable:
    """The sounds of a closed set, and their phonetic features.

    Attributes:
        sounds: The label of each sound.
        features: By the name of a feature, the class of each sound, in the order of `sounds`.

    Example:
        >>> vowels = FeatureTable(["i", "a", "u"], {"height": ["high", "low", "high"]})
        >>> vowels.find("/u/")
        2
    """

    sounds: list[str]
    features: dict[str, list[str]]

    def find(self, label: str) -> int | None:
        """The position of a sound, written perhaps as /ʃ/, SH or asha for sh."""
        label = label.strip("/[]")
        if label in self.sounds:
            return self.sounds.index(label)
        spellings = [_spelling(sound) for sound in self.sounds]
        plain = _spelling(label)
        for wanted in (plain, plain[1:-1] if plain[:1] == plain[-1:] == "a" else None):
            if wanted and spellings.count(wanted) == 1:
                return spellings.index(wanted)
        return None


def read_features(path: str | Path) -> FeatureTable:
    """Read your own sounds and features, for use in place of the built-in consonants.

    Args:
        path: A table with a row for each sound: its label, then its class under each feature.

    Returns:
        A `FeatureTable`.

    Example:
        >>> _ = Path("vowels.csv").write_text("sound,height\\ni,high\\na,low")
        >>> read_features("vowels.csv").features
        {'height': ['high', 'low']}
    """
    table = read_table(path, aliases=_ALIASES)
    labels = table.index("sound") or 0
    names = [n for i, n in enumerate(table.columns) if i != labels and n not in ("", *NOTES)]
    if not 1 <= len(names) <= MAX_FEATURES or len(table) > MAX_SOUNDS:
        raise EarmaskError(f"{path}: expected 1-{MAX_FEATURES} features of 1-{MAX_SOUNDS} sounds")
    sounds: list[str] = []
    for row in table:
        if (sound := row[labels].strip("/[]")) in sounds:
            raise row.error(labels, f"{row[labels]!r} is listed twice")
        sounds.append(sound)
    features = {name: [row.label(name) for row in table] for name in names}
    return FeatureTable(sounds, features)


def _spelling(label: str) -> str:
    letters = unicodedata.normalize("NFC", label).casefold()
    return "".join(_DIGRAPHS.get(letter, letter) for letter in letters)


def _classes(**members: str) -> list[str]:
    class_of = {sound: name for name, sounds in members.items() for sound in sounds.split()}
    return [class_of[sound] for sound in _SOUNDS]


_SOUNDS = ["p", "t", "k", "f", "th", "s", "sh", "b", "d", "g", "v", "dh", "z", "zh", "m", "n"]

# The 16 consonants of Miller and Nicely. Healy et al. name these classes but not their members.
CONSONANTS = FeatureTable(
    _SOUNDS,
    {
        "voicing": _classes(voiceless="p t k f th s sh", voiced="b d g v dh z zh m n"),
        "manner": _classes(
            plosive="p t k b d g", fricative="f th v dh", sibilant="s sh z zh", nasal="m n"
        ),
        "place": _classes(front="p b f v m", mid="t d th s dh z n", back="k g sh zh"),
    },
)
