"""Count the words that a listener typed, or a speech recogniser heard, correctly."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from earmask._core.errors import EarmaskError, require
from earmask._core.grid import SAMPLE_RATE
from earmask.tables import read_text

_WHISPER_WINDOW_S = 30
_MOST_TOKENS_A_SECOND = 12  # in noise Whisper may repeat itself without end


def words_of(text: str) -> list[str]:
    """The words of a text, without case or punctuation.

    Example:
        >>> words_of("Don’t stop -- it's TEN o'clock!")
        ['dont', 'stop', 'its', 'ten', 'oclock']
    """
    text = re.sub("['’]", "", unicodedata.normalize("NFKC", text).casefold())
    return "".join(" " if unicodedata.category(c)[0] in "PSC" else c for c in text).split()


def count_words_right(spoken: Sequence[str], heard: Sequence[str]) -> int:
    """How many spoken words match in the best alignment of the two. Extra words cost nothing.

    Example:
        >>> count_words_right(words_of("the cat sat down"), words_of("a cat sat right down"))
        3
    """
    import jiwer

    return jiwer.process_words(" ".join(spoken), " ".join(heard)).hits if spoken and heard else 0


def transcript_of(audio: Path) -> str | None:
    """The text beside a recording: in NAME.txt, or in a list of LibriSpeech's kind."""
    for suffix in (".txt", ".TXT", ".normalized.txt", ".lab"):
        if (path := audio.with_suffix(suffix)).is_file():
            # TIMIT puts the first and the last sample before the words.
            return re.sub(r"^0 \d{4,} ", "", read_text(path).strip())
    for path in audio.parent.glob("*.trans.txt"):
        for name, _, text in (line.partition(" ") for line in read_text(path).splitlines()):
            if name == audio.stem:
                return text
    return None


class Recogniser:
    """A Whisper or wav2vec2 model from Hugging Face, by its name or folder."""

    def __init__(self, name: str, language: str = "en", device: str = "cpu") -> None:
        require("--words", "words", "transformers")
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._pipeline: Any = transformers.pipeline(
                "automatic-speech-recognition", name, device=device, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            cause = str(error).strip().splitlines()[0]
            raise EarmaskError(f"{name}: cannot be loaded as a recogniser: {cause}") from error
        self._is_whisper = self._pipeline.model.config.model_type == "whisper"
        self._language = language

    def words_in(self, audio: Any) -> list[str]:
        """The words that the model hears in (samples,) at 16 kHz."""
        seconds, options = len(audio) / SAMPLE_RATE, dict[str, Any]()
        if self._is_whisper:
            tokens = min(round(10 + _MOST_TOKENS_A_SECOND * seconds), 220)
            search: dict[str, Any] = {"max_new_tokens": tokens, "num_beams": 1}
            if getattr(self._pipeline.model.generation_config, "is_multilingual", False):
                search |= {"language": self._language, "task": "transcribe"}
            options = {"generate_kwargs": search, "return_timestamps": seconds > _WHISPER_WINDOW_S}
        elif seconds > _WHISPER_WINDOW_S:
            options = {"chunk_length_s": _WHISPER_WINDOW_S}
        return self.words_of(self._pipeline(np.asarray(audio), **options)["text"])

    def words_of(self, text: str) -> list[str]:
        """A text's words, spelt as the model's are: Whisper writes "Mr. Smith is 20" either way."""
        is_english = self._is_whisper and self._language in ("en", "english")
        return words_of(self._pipeline.tokenizer.normalize(text) if is_english else text)
