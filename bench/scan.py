#!/usr/bin/env python3
"""Tables of awkward shapes, beside real Spark: 10,000 partitions, 10,000 small files, 1,000 columns, and ten rows.

Both read the same Parquet files. Firesteel's column cache is off.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import Result, Session, firesteel, machine, print_table, ratio, seconds, spark

ROWS = "id, md5(string(id)) AS word, CAST(id % 997 / 4 AS DECIMAL(9, 2)) AS price"
WIDE = ", ".join(
    f"string(id * {n} % 5003) AS c{n}" if n % 4 == 0 else f"pmod(xxhash64(id, {n}), {n + 10}) AS c{n}"
    for n in range(1000)
)
# For each table, its clauses and the query that fills it.
TABLES = {
    "partitioned": ("PARTITIONED BY (p)", f"SELECT {ROWS}, CAST(id DIV 100 AS INT) AS p FROM range(1000000)"),
    "scattered": ("OPTIONS (maxRecordsPerFile 100)", f"SELECT {ROWS} FROM range(1000000)"),
    "wide": ("", f"SELECT {WIDE} FROM range(100000)"),
    "tiny": ("", f"SELECT {ROWS} FROM range(10)"),
}
QUERIES = {
    "10,000 partitions, all": "SELECT count(*), sum(price), max(word), max(p) FROM partitioned",
    "10,000 partitions, ten": "SELECT count(*), sum(price) FROM partitioned WHERE p BETWEEN 5000 AND 5009",
    "10,000 small files": "SELECT count(*), sum(price), max(word) FROM scattered",
    "1,000 columns, all": f"SELECT {', '.join(f'max(c{n})' for n in range(1000))} FROM wide",
    "1,000 columns, three": "SELECT count(c4), sum(c999) FROM wide WHERE c501 < 100",
    "one row of ten": "SELECT * FROM tiny WHERE id = 7",
    "no table": "SELECT 1",
}
TARGET_RATIO = 5
# A query is repeated until it has taken this long, and at least once after its first run.
ENOUGH_SECONDS = 2


def add_tables(session: Session, folder: Path) -> None:
    for table in TABLES:
        session.query(f"CREATE TABLE {table} USING parquet LOCATION '{folder / table}'")
    session.query("MSCK REPAIR TABLE partitioned")


def measure(session: Session, sql: str) -> tuple[float, Result]:
    """The median time after a first run, and the answer."""
    answer = session.query(sql)
    times: list[float] = []
    while sum(times) < ENOUGH_SECONDS:
        started = time.perf_counter()
        session.query(sql)
        times.append(time.perf_counter() - started)
    return statistics.median(times), answer


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory(prefix="scan-") as name:
        scratch = Path(name)
        with firesteel(scratch / "ours", "--conf", "firesteel.cache.columns=0") as server, server.connect() as session:
            for table, (clauses, rows) in TABLES.items():
                session.query(
                    f"CREATE TABLE new_{table} USING parquet {clauses} LOCATION '{scratch / table}' AS {rows}"
                )
            add_tables(session, scratch)
            ours = {work: measure(session, sql) for work, sql in QUERIES.items()}
        with spark(scratch / "spark") as server, server.connect() as session:
            add_tables(session, scratch)
            theirs = {work: measure(session, sql) for work, sql in QUERIES.items()}

    lines, all_same = [], True
    for work in QUERIES:
        (their_time, expected), (our_time, answer) = theirs[work], ours[work]
        all_same &= (same := answer.rows == expected.rows)
        met = "met" if their_time >= TARGET_RATIO * our_time else "MISSED"
        times = [seconds(their_time), seconds(our_time), ratio(their_time, our_time)]
        lines.append([work, *times, met, "same" if same else "DIFFERENT"])
    print(machine())
    print_table(["work", "Spark", "Firesteel", "ratio", f"{TARGET_RATIO}x", "answer"], lines)
    return 0 if all_same else 1


if __name__ == "__main__":
    sys.exit(main())
