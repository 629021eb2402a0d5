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
    key: str | None = "id"
    """The column that picks a unit of input that can fail alone: a row, or a group. With none, nothing is run."""
    rest: str = ""
    source: str = "edge"

    def keys(self) -> tuple[int, ...]:
        return tuple(range({"id": edge_values.ROWS, "g": edge_values.GROUPS, None: 1}[self.key]))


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
            self._describe(wanted)
            self._query(wanted)
            return True
        except SqlError as error:
            message = str(error)
        (expression, keys), *others = items = list(wanted.items())
        if others and not self.family.key and len(items) <= EXPRESSIONS_PER_QUERY // 4:
            for item in items:
                self._search(dict([item]), every_failure)
        elif others:
            for half in (items[: len(items) // 2], items[len(items) // 2 :]):
                self._search(dict(half), every_failure)
        # An error of analysis does not depend on the data.
        elif len(keys) == 1 or not self.answers[expression].heading:
            self.answers[expression].errors.update(dict.fromkeys(keys, message[:300]))
        elif self._search({expression: keys[: len(keys) // 2]}, every_failure) or every_failure:
            self._search({expression: keys[len(keys) // 2 :]}, every_failure)
        return False

    def _describe(self, wanted: Wanted) -> None:
        if unknown := [expression for expression in wanted if not self.answers[expression].heading]:
            query = f"SELECT {listed(unknown)} FROM {self.family.source} {self.family.rest}"
            columns = self.session().query(f"DESCRIBE QUERY {query}").rows
            for expression, (name, data_type, _) in zip(unknown, columns, strict=True):
                self.answers[expression].heading = (name, data_type)

    def _query(self, wanted: Wanted) -> None:
        """An expression that is wanted on fewer rows than the others stands in a CASE."""
        key, rest = self.family.key, self.family.rest
        rows: list[tuple[object, ...]] = []
        if key:
            every = {key for keys in wanted.values() for key in keys}
            masked = [
                text if len(keys) == len(every) else f"CASE WHEN {key} IN ({listed(keys)}) THEN {text} END"
                for text, keys in wanted.items()
            ]
            where = f"{key} IN ({listed(every)})"
            rows = (
                self.session()
                .query(f"SELECT {listed([key, *masked])} FROM {self.family.source} WHERE {where} {rest}")
                .rows
            )
        for index, (expression, keys) in enumerate(wanted.items(), 1):
            self.answers[expression].values.update({key: [row[index] for row in rows if row[0] == key] for key in keys})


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
