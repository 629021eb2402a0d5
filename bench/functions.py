#!/usr/bin/env python3
"""Each family of functions on a million rows of Parquet, beside real Spark. The answers are compared by their hash."""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import Server, Session, SqlError, firesteel, machine, print_table, ratio, seconds, spark

COLUMNS = {
    "id": "id",
    "i": "int(id * 7919 % 100003)",
    "k": "int(id % 1000)",
    "x": "id * 7919 % 100003 / 8",
    "price": "CAST(id * 7919 % 100003 / 100 AS DECIMAL(12, 2))",
    "day": "DATE'2000-01-01' + int(id % 9000)",
    "moment": "timestamp_seconds(1500000000 + id * 97)",
    "number_text": "string(id * 7919 % 100003)",
    "time_text": "string(timestamp_seconds(1500000000 + id * 97))",
    "text": "concat('Order ', id, ' for café-', id % 977, ', shipped')",
    "url": "concat('https://host', id % 50, '.example/path/', id, '?page=', id % 7)",
    "json": "to_json(named_struct('id', id, 'tags', array('a', hex(id % 13)), 'to', named_struct('zip', id % 9973)))",
    "csv": "concat_ws(',', id, 'name', id % 977)",
    "numbers": "transform(sequence(0, int(id % 10)), n -> int((id + n * n) % 23))",
    "tags": "map('a', int(id % 5), concat('b', id % 3), int(id % 7))",
}


def scalars(*expressions: str, rest: str = "") -> str:
    """The sum of the rows' hashes: every value is computed, and one row comes back."""
    columns = ", ".join(f"{expression} AS c{index}" for index, expression in enumerate(expressions))
    return f"SELECT count(*), sum(hash(*)) FROM (SELECT {columns} FROM t {rest})"


def grouped(*aggregates: str) -> str:
    return scalars("k", *aggregates, rest="GROUP BY k")


def windowed(*functions: str, frame: str = "") -> str:
    return scalars("id", *functions, rest=f"WINDOW w AS (PARTITION BY k ORDER BY id {frame})")


FAMILIES = {
    "arithmetic": scalars("i * 3L + id", "id % 7", "x / 3 - i", "id div 11"),
    "decimals": scalars("price * price", "price / 3", "price + 1.5", "round(price, 1)"),
    "mathematics": scalars("sqrt(x)", "round(ln(x + 1), 6)", "floor(x)", "pmod(i, 7)"),
    "conditionals": scalars("CASE WHEN i < 9 THEN 1 WHEN x > 9 THEN k END", "nullif(k, 5)", "greatest(i, k)"),
    "casts from text": scalars("int(number_text)", "double(number_text)", "timestamp(time_text)"),
    "casts to text": scalars("string(id)", "string(x)", "string(price)", "string(moment)"),
    "date parts": scalars("year(day)", "dayofweek(day)", "hour(moment)", "date_trunc('week', moment)"),
    "date arithmetic": scalars("add_months(day, k)", "datediff(day, moment)", "moment + INTERVAL 1 DAY"),
    "date patterns": scalars("date_format(moment, 'dd MMM yy')", "to_timestamp(time_text, 'yyyy-MM-dd HH:mm:ss')"),
    "strings": scalars("upper(text)", "substring(text, 7, 9)", "instr(text, 'é')", "lpad(number_text, 9, '0')"),
    "splitting and joining": scalars("split(text, ' ')", "replace(text, 'for', '@')", "concat_ws('-', text, url)"),
    "patterns": scalars("text LIKE '%7 for%'", "text RLIKE '[13]+ f'", "regexp_extract(text, '-([0-9]+)')"),
    "number formats": scalars("format_number(x, 2)", "format_string('%05d', i)", "to_char(price, '9,999.99')"),
    "hashes and encodings": scalars("md5(text)", "sha2(text, 256)", "crc32(text)", "base64(binary(text))"),
    "URLs": scalars("parse_url(url, 'HOST')", "parse_url(url, 'QUERY', 'page')", "url_encode(text)"),
    "JSON": scalars("get_json_object(json, '$.to.zip')", "from_json(json, 'id INT, tags ARRAY<STRING>')"),
    "CSV": scalars("from_csv(csv, 'a INT, b STRING, c INT')", "to_csv(struct(id, text))"),
    "array search": scalars("array_contains(numbers, 7)", "array_max(numbers)", "element_at(numbers, -1)"),
    "array edits": scalars("slice(numbers, 2, 3)", "concat(numbers, array(i, k))", "sequence(0, k % 9)"),
    "array sets and order": scalars(
        "array_distinct(numbers)", "array_except(numbers, array(1))", "sort_array(numbers)"
    ),
    "maps": scalars("tags['b1']", "map_values(map_concat(tags, map('c', i)))", "map_keys(str_to_map(url, '[?]', '='))"),
    "lambdas": scalars(
        "transform(numbers, n -> n + k)",
        "filter(numbers, n -> n > 9)",
        "exists(numbers, n -> n = k)",
        "aggregate(numbers, 0, (total, n) -> total + n)",
    ),
    "generators": scalars("id", "place", "n", rest="LATERAL VIEW posexplode(numbers) AS place, n"),
    "sums and extremes": grouped("sum(i)", "avg(price)", "sum(x)", "min(x)", "max(text)", "max_by(text, id)"),
    "distinct counts": grouped("count(DISTINCT i)", "count(DISTINCT number_text)"),
    "statistics": grouped("round(stddev(x), 3)", "round(skewness(x), 3)", "round(corr(x, id), 3)"),
    "percentiles": grouped("median(x)", "percentile_approx(i, 0.9)", "mode(day, true)"),
    "collecting": grouped("size(collect_list(text))", "sort_array(collect_set(day))"),
    "sketches": grouped("approx_count_distinct(text)", "theta_sketch_estimate(theta_sketch_agg(i))"),
    "ranks and shifts": windowed("rank() OVER w", "ntile(4) OVER w", "lag(text) OVER w"),
    "window frames": windowed("sum(i) OVER w", "max(x) OVER w", "avg(price) OVER w", frame="ROWS 9 PRECEDING"),
}

Outcome = tuple[float, object] | SqlError


def best_of(session: Session, sql: str, runs: int) -> Outcome:
    """The shortest time, which for Spark is a warm one, and the answer."""
    times = []
    try:
        for _ in range(runs):
            start = time.perf_counter()
            answer = session.query(sql).rows
            times.append(time.perf_counter() - start)
    except SqlError as error:
        return error
    return min(times), answer


def measure(server: Server, data: Path, families: list[str], runs: int) -> list[Outcome]:
    session = server.connect()
    session.query(f"CREATE TABLE t USING parquet LOCATION '{data}'")
    return [best_of(session, FAMILIES[family], runs) for family in families]


def report(families: list[str], theirs: list[Outcome], ours: list[Outcome]) -> bool:
    """Prints the table, and says whether every answer is Spark's."""
    rows, speedups = [], []
    for family, their, our in zip(families, theirs, ours, strict=True):
        if isinstance(their, SqlError) or isinstance(our, SqlError):
            print(f"{family}: {our if isinstance(our, SqlError) else their}", file=sys.stderr)
            rows.append([family, "", "", "", "FAILED"])
            continue
        speedups.append(their[0] / our[0])
        answer = "same" if their[1] == our[1] else "DIFFERENT"
        rows.append([family, seconds(their[0]), seconds(our[0]), ratio(their[0], our[0]), answer])
    print(machine())
    print_table(["family", "Spark", "Firesteel", "ratio", "answer"], rows)
    if speedups:
        print(f"Median {statistics.median(speedups):.1f}x (target 5x), least {min(speedups):.1f}x (target 1x).")
    return all(row[-1] == "same" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3, help="of each query; the best counts")
    parser.add_argument("--only", action="append", choices=FAMILIES, metavar="FAMILY")
    arguments = parser.parse_args()
    families = arguments.only or list(FAMILIES)

    with tempfile.TemporaryDirectory(prefix="firesteel-bench-") as scratch:
        data = Path(scratch, "rows")
        with spark(Path(scratch, "spark")) as server:
            columns = ", ".join(f"{expression} AS {name}" for name, expression in COLUMNS.items())
            source = f"SELECT {columns} FROM range({arguments.rows})"
            server.connect().query(f"CREATE TABLE source USING parquet LOCATION '{data}' AS {source}")
            theirs = measure(server, data, families, arguments.runs)
        with firesteel(Path(scratch, "firesteel")) as server:
            ours = measure(server, data, families, arguments.runs)
    return 0 if report(families, theirs, ours) else 1


if __name__ == "__main__":
    sys.exit(main())
