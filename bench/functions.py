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
    "xml": "concat('<order><id>', id, '</id><tag>a</tag><tag>', hex(id % 13), '</tag></order>')",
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
    "XML": scalars("from_xml(xml, 'id INT, tag ARRAY<STRING>')", "to_xml(struct(id, text))"),
    "VARIANT": scalars("variant_get(parse_json(json), '$.to.zip', 'INT')", "to_json(parse_json(json))"),
    "collations": scalars("text COLLATE UTF8_LCASE < url", "contains(text COLLATE UTF8_LCASE, '7 FOR')"),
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

# Whole queries, of the kind that an analyst writes over a table of events.
QUERIES = {
    "orders by host and page": """
        SELECT parse_url(url, 'HOST'), parse_url(url, 'QUERY', 'page'), count(*), sum(price) FROM t GROUP BY 1, 2""",
    "revenue by month and zip code": """
        SELECT date_format(moment, 'yyyy-MM'), left(get_json_object(json, '$.to.zip'), 2), sum(price), avg(price)
        FROM t WHERE get_json_object(json, '$.tags[1]') <> 'A' GROUP BY 1, 2""",
    "tags in JSON": """
        SELECT tag, count(*), max(event.to.zip)
        FROM (SELECT from_json(json, 'tags ARRAY<STRING>, to STRUCT<zip: INT>') AS event FROM t)
        LATERAL VIEW explode(event.tags) AS tag GROUP BY tag""",
    "word counts": """
        SELECT word, count(*) FROM t LATERAL VIEW explode(split(lower(text), '[ ,-]+')) AS word
        WHERE word NOT RLIKE '^[0-9]+$' GROUP BY word""",
    "log lines": r"""
        SELECT regexp_extract(text, r'^(\w+) \d+ for (\S+)-(\d+),', 3), regexp_replace(url, r'\d+', 'N'), count(*)
        FROM t WHERE url RLIKE r'/path/\d*[05]\?' GROUP BY 1, 2""",
    "cleaning": """
        SELECT initcap(trim(split(csv, ',')[1])), upper(substring_index(text, ' ', -1)),
            translate(split_part(url, '/', 3), '.', '_'), count(*), sum(CAST(split(csv, ',')[2] AS INT))
        FROM t GROUP BY 1, 2, 3""",
    "local weekdays and hours": """
        SELECT date_format(local, 'EEE'), hour(local), count(*), max(datediff(local, day))
        FROM (SELECT from_utc_timestamp(to_timestamp(time_text), 'America/New_York') AS local, day FROM t)
        GROUP BY 1, 2""",
}

FAMILIES |= {name: f"SELECT count(*), sum(hash(*)) FROM ({query})" for name, query in QUERIES.items()}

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
    rows, speedups = [], {}
    for family, their, our in zip(families, theirs, ours, strict=True):
        if isinstance(their, SqlError) or isinstance(our, SqlError):
            print(f"{family}: {our if isinstance(our, SqlError) else their}", file=sys.stderr)
            rows.append([family, "", "", "", "FAILED"])
            continue
        speedups[family] = their[0] / our[0]
        answer = "same" if their[1] == our[1] else "DIFFERENT"
        rows.append([family, seconds(their[0]), seconds(our[0]), ratio(their[0], our[0]), answer])
    print(machine())
    print_table(["family", "Spark", "Firesteel", "ratio", "answer"], rows)
    if ratios := [speedup for family, speedup in speedups.items() if family not in QUERIES]:
        print(f"Families: median {statistics.median(ratios):.1f}x (target 5x), least {min(ratios):.1f}x (target 1x).")
    if ratios := [speedup for family, speedup in speedups.items() if family in QUERIES]:
        print(f"Whole queries: least {min(ratios):.1f}x (target 5x).")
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
