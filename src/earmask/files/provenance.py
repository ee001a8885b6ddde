"""Record the input, model and settings of each output, so that a rerun can trust it.

Every output folder gets a hidden file with one line of JSON for each file written there. It holds
only the outputs' names and checksums.
"""

import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from earmask.files.jobs import PIPE, Job

RECORD_NAME = ".earmask.jsonl"
_CHUNK_BYTES = 1 << 20


def checksum(path: Path) -> str:
    """A file's size and CRC-32, which do not change when it is copied or renamed."""
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            crc = zlib.crc32(chunk, crc)
        return f"{file.tell()}-{crc:08x}"


class Provenance:
    """Reads and writes the records of one command.

    Args:
        settings: Everything besides the recording that decides the output.
        starts_records: Whether a folder that has no record gets one. A single file's does not.
    """

    def __init__(self, settings: Mapping[str, object], starts_records: bool) -> None:
        self._settings = f"{zlib.crc32(json.dumps(settings).encode()):08x}"
        self._starts_records = starts_records
        self._folders: dict[Path, dict[str, list[str]]] = {}

    def objection(self, job: Job) -> str | None:
        """Why a file that is already there cannot stand for the job's output, if it cannot."""
        existing = [path for path in job.outputs if path not in job.unfinished().outputs]
        try:
            source = checksum(job.source) if existing else None
        except OSError as error:
            return f"{job.source}: {error.strerror}"
        for path in existing:
            made_from, settings, damage = self._records(path.parent).get(path.name, ("", "", ""))
            if not made_from:
                return f"{path}: is there, but earmask has no record of making it from {job.source}"
            if made_from != source:
                return f"{path}: was not made from {job.source} as it is now"
            if settings != self._settings:
                return f"{path}: was made by another model or with other settings"
            if damage:
                return f"{path}: lacks what could not be decoded of {job.source}"
        return None

    def record(self, job: Job, is_incomplete: bool) -> None:
        """Note a finished job's outputs."""
        folder = job.outputs[0].parent
        if job.audio == PIPE or not (self._starts_records or (folder / RECORD_NAME).exists()):
            return
        source = "" if job.source == PIPE else checksum(job.source)
        fields = source, self._settings, "incomplete" * is_incomplete
        lines = "".join(f"\n{json.dumps([path.name, *fields])}" for path in job.outputs)
        with (folder / RECORD_NAME).open("a") as file:
            file.write(lines)

    def _records(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._folders:
            self._folders[folder] = records = {}
            with suppress(OSError):
                for line in (folder / RECORD_NAME).read_bytes().splitlines():
                    with suppress(ValueError, TypeError):  # a killed run may have cut a line short
                        name, made_from, settings, damage = json.loads(line)
                        records[name] = [made_from, settings, damage]
        return self._folders[folder]
