"""Generated queries give the same rows with the optimizer on and off.

FIRESTEEL_OPTIMIZER_SEEDS=1000..5000 tries other seeds than the usual ones.
"""

import os
import random
from collections import Counter

import pytest

from rpc import connect

FIRST_SEED, LAST_SEED = map(int, os.environ.get("FIRESTEEL_OPTIMIZER_SEEDS", "0..150").split(".."))


def key(salt, values):
    return f"nullif(pmod(hash(id, {salt}), {values}), 1)"


def table(rows, a, b):
    """Every table has the same columns. `a` and `b` are keys, with NULLs and duplicates."""
    return f"""
        SELECT {key(1, a)} AS a, {key(2, b)} AS b, {key(3, 7)} AS n, cast({key(4, 900)} / 4 AS DECIMAL(7, 2)) AS m,
            concat('a rather long name ', {key(5, 6)}) AS s,
            element_at(array(0d, -0d, 1.5d, double('NaN'), NULL), pmod(hash(id, 6), 5) + 1) AS f
        FROM range({rows})"""


# The large one is above the size from which rules think it worth moving an aggregate.
TABLES = {
    "large": table(60_000, 40, 12),
    "wide": table(45, 45, 12),
    "narrow": table(10, 40, 10),
    "none": table(0, 2, 2),
}


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.aliases = 0
        self.ctes = []

    def pick(self, *choices):
        return self.random.choice(choices)

    def alias(self):
        self.aliases += 1
        return f"t{self.aliases}"

    def condition(self, tables, depth=1):
        t, u, k = self.pick(*tables), self.pick(*tables), self.random.randrange(7)
        if depth and self.random.random() < 0.3:
            a, b, c, d = (self.condition(tables, 0) for _ in range(4))
            return self.pick(f"({a} OR {b})", f"({a} AND {b} OR {c} AND {d})", f"NOT ({a} AND {b})")
        return self.pick(
            f"{t}.n = {k}",
            f"{t}.n <> {u}.b",
            f"{t}.a < {k * 6}",
            f"{t}.b IN ({k}, 2, 3, NULL)",
            f"{t}.{self.pick('a', 'b', 's')} IS NULL",
            f"{t}.a IS NOT NULL",
            f"{t}.s LIKE '%{k}'",
            f"{t}.f >= 0",
            f"{t}.m > {k * 30}",
            f"coalesce({t}.n, 0) < {k}",
            f"({t}.n <> 0 AND {u}.a / {t}.n > 2)",
        )

    def subquery_test(self, tables):
        t, u, source = self.pick(*tables), self.alias(), self.small(0)
        rows = f"FROM {source} {u} WHERE {self.condition([u])}"
        return self.pick(
            f"{t}.a {self.pick('IN', 'NOT IN')} (SELECT {u}.a {rows})",
            f"{self.pick('', 'NOT')} EXISTS (SELECT 1 {rows} AND {u}.b = {t}.b AND {u}.n <> {t}.n)",
            f"({t}.n = 2 OR EXISTS (SELECT 1 {rows} AND {u}.a = {t}.a))",
            f"{t}.m > (SELECT min({u}.m) {rows} AND {u}.b = {t}.b)",
        )

    def small(self, depth):
        """A relation with the usual columns and few rows."""
        name, t = self.pick("wide", "wide", "wide", "narrow", "narrow", *self.ctes), self.alias()
        if self.random.random() < 0.03:
            return "none"
        if not depth or self.random.random() < 0.5:
            return name
        source, tables = self.joins(name, depth - 1, most=1)
        u, v = tables[0], tables[-1]
        return self.pick(
            f"(SELECT a, max(b) b, count(*) n, min(m) m, max(s) s, max(f) f FROM {name} GROUP BY a)",
            f"(SELECT DISTINCT {u}.a, {v}.b, {u}.n, {u}.m, {u}.s, {u}.f FROM {source})",
            f"(SELECT {u}.a, {v}.b, nvl({v}.n, 3) n, {u}.m, upper({v}.s) s, {u}.f FROM {source})",
            f"(SELECT * FROM {name} {t} WHERE {self.condition([t])} UNION ALL SELECT * FROM narrow)",
        )

    def joins(self, first, depth, most):
        tables = [self.alias()]
        text = f"{first} {tables[0]}"
        for _ in range(self.random.randint(0, most)):
            kind = self.pick("", "", "", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")
            t, u, column = self.alias(), self.pick(*tables), self.pick("a", "a", "a", "b")
            on = f"{t}.{column} {self.pick('=', '=', '=', '<=>')} {u}.{column}"
            if column == "b" or self.random.random() < 0.3:
                on += " AND " + self.pick(self.condition([t, u]), f"{t}.s = {u}.s", f"{t}.f = {u}.f")
            text += f" {kind} JOIN {self.small(depth)} {t} ON {on}"
            tables += [] if kind in ("SEMI", "ANTI") else [t]
        return text, tables

    def rows(self, first):
        source, tables = self.joins(first, 1, most=2 if first == "large" else 4)
        conditions = [self.condition(tables) for _ in range(self.pick(0, 0, 1, 2))]
        if self.random.random() < 0.3:
            conditions.append(self.subquery_test(tables))
        return f"FROM {source} WHERE {' AND '.join(conditions) or 'true'}", tables

    def query(self):
        start = ""
        if self.random.random() < 0.3:
            start = f"WITH c AS (SELECT * FROM {self.small(2)}) "
            self.ctes = ["c", "c", "c"]
        rows, tables = self.rows(self.pick("large", "wide", "wide"))
        t, u = tables[0], self.pick(*tables)
        keys = f"{u}.s, {self.pick(f'{t}.n', f'{u}.f', f'{u}.b', f'substr({u}.s, 3)')}"
        calls = self.pick(f"count(*), sum({t}.m), avg({t}.n)", f"min({t}.f), max({u}.m)", f"count(DISTINCT {t}.a)")
        picked = ", ".join(
            f"sum(CASE WHEN {u}.n = {k} THEN {t}.m {self.pick('', 'ELSE 0')} END), count(*) FILTER (WHERE {u}.n > {k})"
            for k in range(4)
        )
        ranking = f"{self.pick('rank', 'dense_rank')}() OVER (PARTITION BY {u}.f ORDER BY {t}.m DESC, {t}.s)"
        totals = (f"(SELECT {self.pick('count(*)', 'max(m)', 'sum(a)')} FROM wide WHERE n = {k})" for k in range(3))
        return start + self.pick(
            f"SELECT {keys}, {calls} {rows} GROUP BY {keys}",
            f"SELECT {keys}, {calls} {rows} GROUP BY {keys}",
            f"SELECT {keys}, grouping_id(), {calls} {rows} GROUP BY {self.pick('ROLLUP', 'CUBE')}({keys})",
            f"SELECT DISTINCT {keys} {rows}",
            f"SELECT {t}.s, {picked} {rows} GROUP BY 1",
            f"SELECT {calls}, {', '.join(totals)} {rows}",
            f"SELECT *, count(*) FROM (SELECT {u}.f, {t}.m, {ranking} r {rows}) WHERE r <= 3 GROUP BY ALL",
            f"SELECT {t}.a, {u}.s, {u}.m {rows} ORDER BY 1, 2, 3 LIMIT 200",
        )


@pytest.fixture(scope="module")
def sessions(server):
    optimized, plain = connect(server), connect(server)
    optimized.query("CREATE DATABASE generated")
    for session in (optimized, plain):
        session.query("USE generated")
    for name, rows in TABLES.items():
        optimized.query(f"CREATE TABLE {name} USING parquet AS {rows}")
    plain.query("SET firesteel.optimizer.enabled=false")
    yield optimized, plain
    optimized.query("DROP DATABASE generated CASCADE")
    optimized.vanish()
    plain.vanish()


def as_bag(rows):
    """NaN equals itself here, and either zero may stand for a group of both."""
    return Counter(tuple(f"{value + 0.0:.9g}" if isinstance(value, float) else value for value in row) for row in rows)


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED))
def test_rules_keep_the_answer(sessions, seed):
    sql = Generator(seed).query()
    optimized, plain = sessions
    assert as_bag(optimized.query(sql)) == as_bag(plain.query(sql)), sql
