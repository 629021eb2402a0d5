#!/usr/bin/env python3
"""Runs functions and casts on Firesteel and on real Spark over columns of edge values, in both ANSI modes.

Names, types and values must agree. Where Firesteel fails on a row, Spark must fail too, with the same class; that is
checked on a sample of those rows, since each takes a query. A refusal by name is listed, and is not a difference.
Spark's answers are kept, and Spark is started only when one is missing.
"""

import argparse
import math
import random
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import starmap, zip_longest
from pathlib import Path

import pyarrow.parquet as pq

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))

import edge_values
from answers import EXPRESSIONS_PER_QUERY, Answer, Asker, Cache, Family, error_class
from calls import AGGREGATES, GENERATORS, SCALARS, WINDOWS, mistyped
from known import reason_for

from harness import Server, Session, firesteel, spark
from harness.data import DATA

REFUSALS = ("UNSUPPORTED_FEATURE", "LIMIT_EXCEEDED")

# Planning and compiling take far longer than 48 rows do.
SPARK_SETTINGS = (
    "SET spark.sql.legacy.storeAnalyzedPlanForView=true",
    "SET spark.sql.codegen.wholeStage=false",
    "SET spark.sql.codegen.factoryMode=NO_CODEGEN",
    "SET spark.sql.subexpressionElimination.enabled=false",
    "SET spark.sql.debug.maxToStringFields=1000",
    "SET spark.sql.adaptive.enabled=false",
    "SET spark.sql.shuffle.partitions=1",
)

FAMILIES = {
    **{name: Family(expressions) for name, expressions in SCALARS.items()},
    "aggregate": Family(AGGREGATES, "g", "GROUP BY g"),
    "window": Family(WINDOWS, "g", "ORDER BY id"),
    # The comment puts the call into the report, and into the key of Spark's answer.
    **{
        call.partition("(")[0]: Family([f"struct(made.*) /* {call} */"], source=f"edge LATERAL VIEW {call} made")
        for call in GENERATORS
    },
    "argument_types": Family(mistyped(text for family in SCALARS.values() for text in family), key=None),
    "aggregate_types": Family(mistyped(AGGREGATES), key=None),
}


def same(ours: object, theirs: object) -> bool:
    if isinstance(ours, float) and isinstance(theirs, float):
        return repr(ours) == repr(theirs) or (ours != theirs and math.isclose(ours, theirs, rel_tol=1e-12))
    return ours == theirs


@dataclass
class Comparison:
    ours: Asker
    theirs: Asker
    options: argparse.Namespace
    known: set[str] = field(default_factory=set)

    def ask(self, expressions: Sequence[str]) -> None:
        self.ours.ask(dict.fromkeys(expressions, self.ours.family.keys()), every_failure=True)
        missing = {}
        for expression in expressions:
            ours, theirs = self.ours.answers[expression], self.theirs.answers[expression]
            # A difference that was found already is reported without a search for the next.
            failed = (key for key in ours.values if key in theirs.errors)
            if all(reason_for(expression, self.inputs(expression, key)) for key in failed):
                missing[expression] = [key for key in sorted(ours.values) if not theirs.knows(key)]
            for key in self.sampled_failures(ours):
                if not theirs.knows(key):
                    self.theirs.ask({expression: [key]})
        self.theirs.ask(missing)

    def sampled_failures(self, answer: Answer) -> Iterator[int]:
        by_class = defaultdict(list)
        for key, message in sorted(answer.errors.items()):
            if error_class(message) not in REFUSALS:
                by_class[error_class(message)].append(key)
        for keys in by_class.values():
            random.Random(self.options.seed).shuffle(keys)
            yield from keys[: self.options.failures if answer.heading else 1]

    def differences(self, expression: str) -> Iterator[str]:
        ours, theirs = self.ours.answers[expression], self.theirs.answers[expression]
        if ours.heading and theirs.heading and ours.heading != theirs.heading:
            yield f"the column is {ours.heading}, and in Spark {theirs.heading}"
        for key in filter(theirs.knows, self.ours.family.keys()):
            if key in ours.errors:
                allowed = (None, error_class(ours.errors[key]))
                agree = allowed[1] in REFUSALS or (key in theirs.errors and error_class(theirs.errors[key]) in allowed)
            else:
                pairs = zip_longest(ours.values[key], theirs.values.get(key, ()), fillvalue=...)
                agree = key in theirs.values and all(starmap(same, pairs))
            if agree:
                continue
            if reason := reason_for(expression, inputs := self.inputs(expression, key)):
                self.known.add(reason)
            else:
                our, their = (answer.errors.get(key) or answer.values[key] for answer in (ours, theirs))
                yield f"on {inputs}: {our!r:.200}, and in Spark {their!r:.200}"

    def inputs(self, expression: str, key: int) -> str:
        if self.ours.family.key is None:
            return "any row"
        columns = ", ".join(edge_values.columns_in(expression)) or "id"
        rows = self.ours.session().query(f"SELECT {columns} FROM edge WHERE {self.ours.family.key} = {key}").rows
        return ", ".join(map(repr, rows))

    def report(self, expression: str) -> bool:
        """Whether there is a difference."""
        errors = self.ours.answers[expression].errors.values()
        if refusal := next((message for message in errors if error_class(message) in REFUSALS), None):
            print(f"  refused: {expression}: {refusal}")
        differences = list(dict.fromkeys(self.differences(expression)))
        if differences:
            print(f"  DIFFERS {len(differences)} times: {expression}", *differences[: self.options.show], sep="\n    ")
        return bool(differences)


def held_rows(session: Session) -> str:
    """Has Spark read the file once, into a relation that it can compute on without running a job."""
    for statement in SPARK_SETTINGS:
        session.query(statement)
    rows = "SELECT collect_list(struct(*)) FROM stored"
    session.query(f"DECLARE held {session.query(f'DESCRIBE QUERY {rows}').rows[0][1]}")
    session.query(f"SET VAR held = ({rows})")
    return f"(SELECT col1.* FROM VALUES {', '.join(f'(held[{row}])' for row in range(edge_values.ROWS))})"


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
    parser.add_argument("--failures", type=int, default=1, help="rows to check on Spark, for each class of error")
    parser.add_argument("--show", type=int, default=3, help="differences to print for each expression")
    parser.add_argument("--cache", type=Path, default=DATA.parent / "spark-answers.sqlite")
    parser.add_argument("--ports", type=int, nargs=2, metavar=("FIRESTEEL", "SPARK"), help="use servers on 127.0.0.1")
    parser.add_argument("--folder", type=Path, help="where to write the table; with --ports, one that both may read")
    return parser.parse_args()


def main() -> int:
    options, count = parse_arguments(), 0
    kept = Cache(options.cache)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder)))
        pq.write_table(edge_values.table(options.seed), folder / "edge.parquet")

        @cache
        def port(start: Callable[[Path], AbstractContextManager[Server]]) -> int:
            if options.ports:
                return int(options.ports[start is spark])
            return stack.enter_context(start(folder / start.__name__)).port

        @cache
        def connect(start: Callable[[Path], AbstractContextManager[Server]], ansi: str) -> Session:
            session = stack.enter_context(Session(port(start)))
            session.query(f"SET TIME ZONE '{edge_values.ZONE}'")
            session.query(edge_values.stored_view(folder / "edge.parquet"))
            session.query(edge_values.edge_view(held_rows(session) if start is spark else "stored"))
            session.query(f"SET spark.sql.ansi.enabled={ansi}")
            return session

        for ansi in options.ansi:
            for name in options.families:
                family = FAMILIES[name]
                setting = f"{options.seed if family.key else 'types'} {ansi}"
                expressions = [text for text in dict.fromkeys(family.expressions) if re.search(options.match, text)]
                print(f"{name}, ANSI {ansi}: {len(expressions)} expressions", flush=True)
                ours = Asker(partial(connect, firesteel, ansi), family, {text: Answer() for text in expressions})
                answers = {text: kept.load(setting, text) for text in expressions}
                comparison = Comparison(ours, Asker(partial(connect, spark, ansi), family, answers), options)
                for start in range(0, len(expressions), EXPRESSIONS_PER_QUERY):
                    batch = expressions[start : start + EXPRESSIONS_PER_QUERY]
                    comparison.ask(batch)
                    for expression in batch:
                        kept.save(setting, expression, answers[expression])
                        count += comparison.report(expression)
                for reason in sorted(comparison.known):
                    print(f"  known: {reason}")
        print("Not compared:", *uncovered(connect(firesteel, options.ansi[0])))
    print(f"{count} expressions differ")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())
