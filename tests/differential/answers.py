"""Asks a server for the answers of expressions over the edge values, in few statements, and keeps Spark's."""

import pickle
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import edge_values
from harness import Session, SqlError

EXPRESSIONS_PER_QUERY = 40

Wanted = Mapping[str, Sequence[int]]
"""Expressions, each with the keys of its rows."""


@dataclass(frozen=True)
class Family:
    expressions: Sequence[str]
    key: str = "id"
    """The column that picks a unit of input that can fail alone: a row, or a group."""
    rest: str = ""

    def keys(self) -> tuple[int, ...]:
        return tuple(range(edge_values.ROWS if self.key == "id" else edge_values.GROUPS))


@dataclass
class Answer:
    """What is known of one expression."""

    heading: tuple[str, str] | None = None
    """The name and the type of its column."""
    values: dict[int, list[object]] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)

    def knows(self, key: int) -> bool:
        return key in self.values or key in self.errors


def error_class(message: str) -> str | None:
    """None where Spark lets a plain Java exception through."""
    found = re.search(r"\[([A-Z][A-Z0-9_]+)[.\]]", message)
    return found.group(1) if found else None


@dataclass
class Asker:
    session: Callable[[], Session]
    family: Family
    answers: dict[str, Answer]

    def ask(self, wanted: Wanted, every_failure: bool = False) -> None:
        """Failures are found by halving. Without `every_failure`, the search of an expression ends at its first."""
        batches = defaultdict(list)
        for expression, keys in wanted.items():
            if keys:
                batches[() if self.family.key == "id" else tuple(keys)].append((expression, keys))
        for batch in batches.values():
            for start in range(0, len(batch), EXPRESSIONS_PER_QUERY):
                self._search(dict(batch[start : start + EXPRESSIONS_PER_QUERY]), every_failure)

    def _search(self, wanted: Wanted, every_failure: bool) -> bool:
        """Whether nothing failed."""
        try:
            self._query(wanted)
            return True
        except SqlError as error:
            message = str(error)
        (expression, keys), *others = items = list(wanted.items())
        if others:
            for half in (items[: len(items) // 2], items[len(items) // 2 :]):
                self._search(dict(half), every_failure)
        # An error with a place in the statement does not depend on the data.
        elif len(keys) == 1 or "; line " in message:
            self.answers[expression].errors.update(dict.fromkeys(keys, message[:300]))
        elif self._search({expression: keys[: len(keys) // 2]}, every_failure) or every_failure:
            self._search({expression: keys[len(keys) // 2 :]}, every_failure)
        return False

    def _query(self, wanted: Wanted) -> None:
        """An expression that is wanted on fewer rows than the others stands in a CASE, which hides its name."""
        session, key, rest = self.session(), self.family.key, self.family.rest
        every = {key for keys in wanted.values() for key in keys}
        masked = [
            expression if len(keys) == len(every) else f"CASE WHEN {key} IN ({listed(keys)}) THEN {expression} END"
            for expression, keys in wanted.items()
        ]
        columns = listed([key, *masked, *(f"typeof({expression})" for expression in wanted)])
        result = session.query(f"SELECT {columns} FROM edge WHERE {key} IN ({listed(every)}) {rest}")
        names = result.names[1:]
        if masked != list(wanted):
            names = session.query(f"SELECT {listed(wanted)} FROM edge WHERE false").names
        for index, (expression, keys) in enumerate(wanted.items()):
            answer = self.answers[expression]
            answer.heading = (names[index], result.rows[0][1 + len(wanted) + index])
            answer.values.update({key: [row[1 + index] for row in result.rows if row[0] == key] for key in keys})


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


class Cache:
    """Spark's answers, by everything that they depend on."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path, isolation_level=None, timeout=60)
        self._database.execute("PRAGMA synchronous = OFF")
        self._database.execute("CREATE TABLE IF NOT EXISTS answers (question TEXT PRIMARY KEY, answer BLOB)")

    def load(self, setting: str, expression: str) -> Answer:
        question = self._question(setting, expression)
        found = self._database.execute("SELECT answer FROM answers WHERE question = ?", [question]).fetchone()
        return Answer(**pickle.loads(found[0])) if found else Answer()

    def save(self, setting: str, expression: str, answer: Answer) -> None:
        row = [self._question(setting, expression), pickle.dumps(vars(answer))]
        self._database.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", row)

    @staticmethod
    def _question(setting: str, expression: str) -> str:
        return f"{setting} {edge_values.fingerprint(expression)} {expression}"
