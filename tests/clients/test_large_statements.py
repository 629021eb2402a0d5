"""Statements as large as programs generate them, and the limits past those. All run on the server's own stacks."""

import pytest

from rpc import Refused


def joined(separator, count, item):
    return separator.join(item(i) for i in range(count))


def rows_where(condition):
    return f"SELECT count(*) FROM range(30000) WHERE id % 1000 < 2 AND ({condition})"


LARGE = {
    "or": (rows_where(joined(" OR ", 10_000, lambda i: f"id = {2 * i}")), 20),
    "and": (rows_where(joined(" AND ", 10_000, lambda i: f"id != {2 * i}")), 40),
    "in": (rows_where(f"id * 10 IN ({joined(', ', 100_000, lambda i: str(2 * i))})"), 40),
    "union": (f"SELECT sum(n) FROM ({joined(' UNION ALL ', 2_000, lambda i: f'SELECT {i} AS n')})", 1_999_000),
    "values": (f"SELECT sum(col1) FROM VALUES {joined(', ', 10_000, lambda i: f'({i}, {i}.5, NULL)')}", 49_995_000),
    "case": (f"SELECT CASE id {joined(' ', 2_000, lambda i: f'WHEN {i} THEN {-i}')} END FROM range(1999, 2000)", -1999),
    "ctes": (
        f"WITH t0 AS (SELECT 0 n){joined('', 300, lambda i: f', t{i + 1} AS (SELECT n + 1 n FROM t{i})')} TABLE t300",
        300,
    ),
    "pipes": ("FROM range(1)" + " |> SET id = id + 1" * 300, 300),
    "subqueries": ("SELECT * FROM (" * 300 + "SELECT 7" + ")" * 300, 7),
    "calls": ("SELECT " + "abs(" * 500 + "id - 7" + ")" * 500 + " FROM range(1)", 7),
}

TOO_LARGE = {
    "parentheses": "SELECT " + "(" * 100_000 + "1" + ")" * 100_000,
    "sum": "SELECT 1" + " + 1" * 100_000,
    "subqueries": "SELECT * FROM (" * 10_000 + "SELECT 1" + ")" * 10_000,
    "doubling": "SELECT " + "CASE " * 40 + "id" + " WHEN 1 THEN 1 WHEN 2 THEN 2 END" * 40 + " FROM range(1)",
    "text": "SELECT 1" + " " * (64 << 20),
}


def only_value(client, sql):
    (row,) = client.query(sql)
    (value,) = row
    return value


@pytest.mark.parametrize("name", LARGE)
def test_a_large_statement_is_answered(client, name):
    sql, expected = LARGE[name]
    assert only_value(client, sql) == expected


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_statement_past_a_limit_is_refused(client, name):
    with pytest.raises(Refused, match="LIMIT_EXCEEDED"):
        client.query(TOO_LARGE[name])
    assert only_value(client, "SELECT 1") == 1


def test_a_table_of_1000_columns(client):
    client.query(f"CREATE TABLE wide AS SELECT {joined(', ', 1_000, lambda i: f'id + {i} AS c{i}')} FROM range(2)")
    try:
        sums = client.query(f"SELECT {joined(', ', 1_000, lambda i: f'sum(c{i})')} FROM (SELECT DISTINCT * FROM wide)")
        assert [list(row) for row in sums] == [[2 * i + 1 for i in range(1_000)]]
    finally:
        client.query("DROP TABLE wide PURGE")
