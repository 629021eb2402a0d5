#!/usr/bin/env python3
"""Runs functions and casts on Firesteel and on real Spark over columns of edge values, in both ANSI modes.

Names, types and values must agree. Where Firesteel fails on a row, Spark must fail too, with the same class; that is
checked on a sample of those rows, since each takes a query. A refusal by name is listed, and is not a difference.
"""

import argparse
import math
import random
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))

import edge_values
from calls import AGGREGATES, SCALARS, WINDOWS
from harness import Result, Session, SqlError, firesteel, spark

EXPRESSIONS_PER_QUERY = 30
REFUSALS = ("UNSUPPORTED_FEATURE", "LIMIT_EXCEEDED")


@dataclass(frozen=True)
class Family:
    expressions: Sequence[str]
    key: str = "id"
    """The column that picks a unit of input that can fail alone: a row, or a group."""
    rest: str = "ORDER BY id"

    def keys(self) -> tuple[int, ...]:
        return tuple(range(edge_values.ROWS if self.key == "id" else edge_values.GROUPS))

    def run(self, session: Session, expressions: Sequence[str], keys: Sequence[int]) -> Result | SqlError:
        """The key, and then the value and the type of each expression."""
        columns = ", ".join(f"{expression}, typeof({expression})" for expression in expressions)
        try:
            listed = ", ".join(map(str, keys))
            return session.query(f"SELECT {self.key}, {columns} FROM edge WHERE {self.key} IN ({listed}) {self.rest}")
        except SqlError as error:
            return error


FAMILIES = {
    **{name: Family(expressions) for name, expressions in SCALARS.items()},
    "aggregate": Family(AGGREGATES, "g", "GROUP BY g ORDER BY g"),
    "window": Family(WINDOWS, "g"),
}


def error_class(error: SqlError) -> str | None:
    """None where Spark lets a plain Java exception through."""
    found = re.search(r"\[([A-Z][A-Z0-9_]+)[.\]]", str(error))
    return found.group(1) if found else None


def same(ours: object, theirs: object) -> bool:
    if isinstance(ours, float) and isinstance(theirs, float):
        return repr(ours) == repr(theirs) or (ours != theirs and math.isclose(ours, theirs, rel_tol=1e-12))
    return ours == theirs


@dataclass
class Comparison:
    ours: Session
    theirs: Session
    family: Family
    generator: random.Random
    failures_checked: int

    def differences(self, expressions: Sequence[str]) -> Iterator[str]:
        by_passing_keys = defaultdict(list)
        for expression in expressions:
            failures = self.failures(expression, self.family.keys())
            by_passing_keys[tuple(key for key in self.family.keys() if key not in failures)].append(expression)
            yield from self.compare_failures(expression, failures)
        for keys, group in by_passing_keys.items():
            for start in range(0, len(group) if keys else 0, EXPRESSIONS_PER_QUERY):
                yield from self.compare_values(group[start : start + EXPRESSIONS_PER_QUERY], keys)

    def failures(self, expression: str, keys: Sequence[int]) -> dict[int, SqlError]:
        """The keys on which Firesteel fails, found by halving."""
        answer = self.family.run(self.ours, [expression], keys)
        if isinstance(answer, Result):
            return {}
        # An error with a place in the statement does not depend on the data.
        if len(keys) == 1 or "; line " in str(answer):
            return dict.fromkeys(keys, answer)
        return self.failures(expression, keys[: len(keys) // 2]) | self.failures(expression, keys[len(keys) // 2 :])

    def compare_failures(self, expression: str, failures: dict[int, SqlError]) -> Iterator[str]:
        refused = [key for key, error in failures.items() if error_class(error) in REFUSALS]
        if refused:
            print(f"  refused: {expression}: {failures[refused[0]]}")
        failed = [key for key in failures if key not in refused]
        for key in self.generator.sample(failed, min(len(failed), self.failures_checked)):
            answer = self.family.run(self.theirs, [expression], [key])
            if isinstance(answer, Result):
                yield self.describe(expression, key, failures[key], answer.rows[0][1])
            elif error_class(answer) not in (None, error_class(failures[key])):
                yield self.describe(expression, key, failures[key], answer)

    def compare_values(self, expressions: Sequence[str], keys: Sequence[int]) -> Iterator[str]:
        ours, theirs = (self.family.run(session, expressions, keys) for session in (self.ours, self.theirs))
        if isinstance(ours, Result) and isinstance(theirs, Result):
            for index, expression in enumerate(expressions):
                yield from self.compare_column(expression, 1 + 2 * index, ours, theirs)
        elif len(expressions) > 1:
            for half in (expressions[::2], expressions[1::2]):
                yield from self.compare_values(half, keys)
        else:
            yield f"{expressions[0]}: only one fails: {ours if isinstance(ours, SqlError) else f'Spark: {theirs}'}"

    def compare_column(self, expression: str, column: int, ours: Result, theirs: Result) -> Iterator[str]:
        headings = [(result.names[column], result.rows[0][column + 1]) for result in (ours, theirs)]
        if headings[0] != headings[1]:
            yield f"{expression}: the column is {headings[0]}, and in Spark {headings[1]}"
        for our_row, their_row in zip(ours.rows, theirs.rows, strict=True):
            if not same(our_row[column], their_row[column]):
                yield self.describe(expression, our_row[0], our_row[column], their_row[column])

    def describe(self, expression: str, key: int, ours: object, theirs: object) -> str:
        words = dict.fromkeys(re.findall(r"\b[a-z]+2?\b(?!\()", expression))
        columns = [word for word in words if word.rstrip("2") in edge_values.VALUES | edge_values.DERIVED]
        inputs = self.ours.query(f"SELECT {', '.join(columns) or 'id'} FROM edge WHERE {self.family.key} = {key}").rows
        return f"{expression} on {', '.join(map(repr, inputs))}: {ours!r:.200}, and in Spark {theirs!r:.200}"


def uncovered(session: Session) -> list[str]:
    text = " ".join(expression for family in FAMILIES.values() for expression in family.expressions).lower()
    words = set(re.findall(r"\w+", text))
    return [name for (name,) in session.query("SHOW FUNCTIONS").rows if name.isidentifier() and name not in words]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", default=list(FAMILIES), help=f"any of: {' '.join(FAMILIES)}")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ansi", nargs="+", choices=["true", "false"], default=["true", "false"])
    parser.add_argument("--match", default="", help="only expressions that this regular expression matches")
    parser.add_argument("--failures", type=int, default=2, help="failing rows of each expression to check on Spark")
    parser.add_argument("--ports", type=int, nargs=2, metavar=("FIRESTEEL", "SPARK"), help="use servers on 127.0.0.1")
    parser.add_argument("--folder", type=Path, help="where to write the table; with --ports, one that both may read")
    return parser.parse_args()


def main() -> int:
    options, count = parse_arguments(), 0
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder)))
        edge_values.write(folder / "edge.parquet", options.seed)
        ports = options.ports or [
            stack.enter_context(start(folder / start.__name__)).port for start in (firesteel, spark)
        ]
        ours, theirs = (stack.enter_context(Session(port)) for port in ports)
        for session in (ours, theirs):
            session.query(f"SET TIME ZONE '{edge_values.ZONE}'")
            session.query(edge_values.view(folder / "edge.parquet"))
        for ansi in options.ansi:
            for session in (ours, theirs):
                session.query(f"SET spark.sql.ansi.enabled={ansi}")
            for name in options.families:
                family = FAMILIES[name]
                expressions = [expression for expression in family.expressions if re.search(options.match, expression)]
                print(f"{name}, ANSI {ansi}: {len(expressions)} expressions", flush=True)
                comparison = Comparison(ours, theirs, family, random.Random(options.seed), options.failures)
                for difference in comparison.differences(expressions):
                    count += 1
                    print(f"  DIFFERS: {difference}", flush=True)
        print("Not compared:", *uncovered(theirs))
    print(f"{count} differences")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())
