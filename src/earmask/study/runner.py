"""Run one listener's test, and save each answer to disk before the next trial."""

import hashlib
import json
import re
import secrets
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

from earmask._core.atomic import write_json
from earmask._core.errors import EarmaskError
from earmask.study.orders import ANSWERS, UNAIDED, slug
from earmask.study.plan import ADAPTIVE, CLOSED, FIXED, Plan, PlannedTrial, StudyProtocol
from earmask.tables import append_row, first_few, read_table

MAX_ANSWER_CHARACTERS = 1000
_COLUMNS = (
    *("listener", "group", "task", "procedure", "trial", "file", "item", "noise", "snr_db"),
    *("condition", "spoken", "heard", "response_time_s", "answered_at"),
)


class ListeningTest:
    """One listener's test, which goes on from the answers that `folder` already holds.

    Args:
        folder: What `write_stimuli` wrote. The answers go to `answers/<listener>.csv` in it.
        listener: The name of an order, or a new name, which takes a free unaided order. It may be
            left out if the folder has only one order.
        options: Fields of `StudyProtocol`. A test that has begun keeps those with which it began.
    """

    def __init__(self, folder: str | Path, listener: str | None = None, **options: Any) -> None:
        self.folder = Path(folder).absolute()
        orders = _orders(Path(folder))
        self.listener = " ".join((listener or "").split()) or _only_listener(orders)
        self.answers_path = Path(folder) / ANSWERS / f"{slug(self.listener)}.csv"
        self._practice_path = self.answers_path.parent / "practice" / self.answers_path.name
        record_path = self.answers_path.with_suffix(".json")
        record = self._record(record_path, orders, json.loads(json.dumps(options)))
        self.order_path, self._key = Path(folder) / "orders" / record["order"], record["key"]
        self.protocol = StudyProtocol(**record["protocol"])
        self.plan = Plan(Path(folder), self.order_path, self.protocol)
        if not (self.folder / "calibration.wav").is_file():
            raise EarmaskError(f"{folder}: has no calibration.wav")
        if not record_path.exists() or record != _read_record(record_path):
            self._practice_path.unlink(missing_ok=True)  # it belongs to other options
            write_json(record_path, record)

        self._trials, self._step = self.plan.trials(), 0
        self.trial: PlannedTrial | None = next(self._trials)
        self._replay(self._practice_path)
        if self.answers_path.exists():
            while self.is_practice:  # whose answers may have been cleared away
                self._advance("")
            self._replay(self.answers_path)
        self._saved_bytes = self._bytes_on_disk()

    @property
    def is_practice(self) -> bool:
        return self._step < len(self.plan.practice)

    @property
    def answered(self) -> int:
        """How many trials of the present part, the practice or the test, have an answer."""
        return self._step - (0 if self.is_practice else len(self.plan.practice))

    @property
    def token(self) -> str:
        """A name for the present trial that says nothing about it, and outlasts a restart."""
        return hashlib.sha256(f"{self._key}/{self._step}".encode()).hexdigest()[:20]

    def answer(self, heard: str, response_time_s: float) -> None:
        """Save the answer to the present trial, and move to the next."""
        heard = " ".join("".join(c if c.isprintable() else " " for c in heard).split())
        if (trial := self.trial) is None:
            raise EarmaskError("the test is over")
        if self.plan.task == CLOSED and heard not in self.plan.choices:
            raise EarmaskError("the answer is not one of the choices")
        if len(heard) > MAX_ANSWER_CHARACTERS:
            raise EarmaskError(f"an answer may have at most {MAX_ANSWER_CHARACTERS} characters")
        if self._bytes_on_disk() != self._saved_bytes:
            raise EarmaskError("another program has changed the answers; start the server again")
        values = (
            *(self.listener, self.plan.group, self.plan.task),
            ADAPTIVE if self.protocol.adaptive and not self.is_practice else FIXED,
            *(self.answered + 1, trial.file, trial.item, *trial.cell[1:], trial.spoken, heard),
            round(response_time_s, 3),
            datetime.now().astimezone().isoformat(timespec="seconds"),
        )
        path = self._practice_path if self.is_practice else self.answers_path
        append_row(path, dict(zip(_COLUMNS, values, strict=True)))
        self._saved_bytes = self._bytes_on_disk()
        self._advance(heard)

    def _advance(self, heard: str) -> None:
        self._step += 1
        try:
            self.trial = self._trials.send(heard)
        except StopIteration:
            self.trial = None

    def _bytes_on_disk(self) -> int:
        paths = self._practice_path, self.answers_path
        return sum(path.stat().st_size for path in paths if path.exists())

    def _replay(self, path: Path) -> None:
        if not path.exists() or not (content := path.read_bytes()):
            return
        table = read_table(path, ["file", "heard"])
        for row in table:
            if self.trial is None or row["file"] != self.trial.file:
                raise row.error("file", "is not the planned trial; the order or this file changed")
            self._advance(row.get("heard"))
        header = content.splitlines()[0].decode("utf-8-sig", "replace")
        if self.trial and (header != ",".join(_COLUMNS) or not content.endswith(b"\n")):
            raise EarmaskError(
                f"{path}: cannot be added to, as its columns have changed or its last row is cut "
                "short; restore the columns, or delete that row"
            )

    def _record(self, path: Path, orders: list[Path], options: dict[str, Any]) -> dict[str, Any]:
        """The listener's order and protocol, and the key from which trials get their names."""
        protocol = json.loads(json.dumps(asdict(StudyProtocol(**options))))
        if not path.exists():
            order = _order_for(self.listener, orders, path.parent).name
            fresh = {"listener": self.listener, "order": order, "key": secrets.token_hex(16)}
            return {**fresh, "protocol": protocol}
        record = _read_record(path)
        if record["listener"] != self.listener:
            raise EarmaskError(f"{path}: belongs to {record['listener']}; choose another name")
        changed = [name for name, value in options.items() if record["protocol"][name] != value]
        if changed and self.answers_path.exists():
            raise EarmaskError(
                f"{self.answers_path}: this test began with another "
                f"--{changed[0].replace('_', '-')}; leave the option out to go on"
            )
        return {**record, "protocol": protocol, "key": secrets.token_hex(16)} if changed else record


def _read_record(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        protocol = json.loads(json.dumps(asdict(StudyProtocol(**record["protocol"]))))
        return {name: record[name] for name in ("listener", "order", "key")} | {
            "protocol": protocol
        }
    except (ValueError, KeyError, TypeError):
        raise EarmaskError(f"{path}: is not the record of a listening test") from None


def _orders(folder: Path) -> list[Path]:
    if not (orders := sorted(folder.glob("orders/*.csv"))):
        raise EarmaskError(f"{folder}: has no orders; make them with `earmask study stimuli`")
    return orders


def _names(orders: list[Path]) -> str:
    return ", ".join(first_few([path.stem for path in orders], 10))


def _only_listener(orders: list[Path]) -> str:
    if len(orders) > 1:
        raise EarmaskError(f"{orders[0].parent}: give --listener, such as one of {_names(orders)}")
    return read_table(orders[0], ["listener"]).rows[0]["listener"]


def _bare(name: str) -> str:
    """A name without its letter case, separators or leading zeros."""
    return re.sub(r"[\W_]|(?<!\d)0+", "", name.casefold())


def _order_for(listener: str, orders: list[Path], answers: Path) -> Path:
    """The listener's own order, or else the first unaided one that nobody has answered."""
    for order in orders:
        if order.stem.casefold() == slug(listener).casefold():
            return order
    # A typing slip must not give a listener with a hearing loss the unamplified sound.
    if alike := [order.stem for order in orders if _bare(order.stem) == _bare(listener)]:
        raise EarmaskError(f"{orders[0].parent}: has no {listener}; did you mean {alike[0]}?")
    claims = {path: _read_record(path)["order"] for path in answers.glob("*.json")}
    used = {order for path, order in claims.items() if path.with_suffix(".csv").exists()}
    for order in sorted(orders, key=lambda order: order.name in claims.values()):
        if order.name not in used and read_table(order, ["group"]).rows[0]["group"] == UNAIDED:
            return order
    raise EarmaskError(
        f"{orders[0].parent}: {listener} is not one of {_names(orders)}, and no unaided order is "
        "free; make stimuli for more --listeners"
    )
