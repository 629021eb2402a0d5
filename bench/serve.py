#!/usr/bin/env python3
"""Serving, beside real Spark: start-up, small statements, and streaming TPC-H lineitem 10,000 rows at a time."""

import argparse
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness import (
    Server,
    Session,
    SqlError,
    add_tables,
    firesteel,
    generate,
    machine,
    print_table,
    ratio,
    seconds,
    spark,
)

SCAN = "SELECT * FROM lineitem"
SMALL = {"`SELECT 1`": "SELECT 1", "point query": "SELECT n_name FROM nation WHERE n_nationkey = 7"}
SMALL_SECONDS = 5
MAX_RSS = 256 * 10**6


@dataclass
class Stream:
    first_row: float = 0
    elapsed: float = 0
    cpu: float = 0
    peak_rss: int = 0
    rows: int = 0
    checksum: int = 0
    """Of every value, or the sum of the first column. The order of the rows does not count."""


@dataclass
class Measures:
    start: float = 0
    latencies: dict[str, float] = field(default_factory=dict)
    answers: list[object] = field(default_factory=list)
    streams: list[Stream] = field(default_factory=list)


def stream(server: Server, session: Session, every_value: bool) -> Stream:
    result, cpu, started = Stream(), server.cpu_seconds(), time.perf_counter()
    for page in session.pages(SCAN):
        result.first_row = result.first_row or time.perf_counter() - started
        result.rows += len(page)
        result.checksum += sum(map(hash, page.rows())) if every_value else sum(page.column(0))
    result.elapsed, result.cpu = time.perf_counter() - started, server.cpu_seconds() - cpu
    result.peak_rss = server.peak_rss()
    return result


def latency(session: Session, sql: str) -> float:
    """The median from sending the statement to closing it, once the server has had as long again to warm up."""
    times: list[float] = []
    while sum(times) < 2 * SMALL_SECONDS:
        started = time.perf_counter()
        session.query(sql)
        times.append(time.perf_counter() - started)
    return statistics.median(times[len(times) // 2 :])


def measure(server: Server, data: Path, modes: list[str]) -> Measures:
    """Streams twice under each value of incrementalCollect, and keeps the better figures."""
    measures = Measures()
    with server.connect() as session:
        session.query("SELECT 1")
        measures.start = time.perf_counter() - server.started_at
        add_tables(session, "medium", data)
        for name, sql in SMALL.items():
            measures.answers.append(session.query(sql))
            measures.latencies[name] = latency(session, sql)
        for mode in modes:
            session.query(f"SET spark.sql.thriftServer.incrementalCollect={mode}")
            first, second = stream(server, session, every_value=True), stream(server, session, every_value=False)
            first.first_row, first.cpu = min(first.first_row, second.first_row), min(first.cpu, second.cpu)
            first.peak_rss = second.peak_rss
            measures.streams.append(first)
    return measures


def large_on_spark(server: Server, data: Path) -> tuple[tuple[int, int], str]:
    """The count and the checksum to expect, and what becomes of the scan."""
    with server.connect() as session:
        add_tables(session, "large", data)
        (expected,) = session.query("SELECT count(*), sum(l_orderkey) FROM lineitem").rows
        try:
            return expected, describe(stream(server, session, every_value=False))
        except (SqlError, ConnectionError) as error:
            return expected, "fails on maxResultSize" if "maxResultSize" in str(error) else f"fails: {error!s:.60}"


def large_on_firesteel(server: Server, data: Path) -> Stream:
    with server.connect() as session:
        add_tables(session, "large", data)
        return stream(server, session, every_value=False)


def describe(result: Stream) -> str:
    return f"{seconds(result.elapsed)}, peak RSS {result.peak_rss / 1e6:.0f} MB"


def compared(work: str, theirs: list[float], ours: float, target: int) -> list[str]:
    shown = seconds(theirs[0]) + "".join(f" ({seconds(value)} incremental)" for value in theirs[1:])
    return [work, shown, seconds(ours), ratio(min(theirs), ours), verdict(f"{target}x", min(theirs) >= target * ours)]


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


def report(theirs: Measures, ours: Measures, their_large: str, large: Stream) -> None:
    (medium,) = ours.streams
    rows = [
        [f"{result.rows:,} rows", spark_cell, describe(result), "", verdict("256 MB", result.peak_rss <= MAX_RSS)]
        for result, spark_cell in ((large, their_large), (medium, describe(theirs.streams[0])))
    ]
    rows += [
        compared(f"{medium.rows:,} rows, server CPU", [s.cpu for s in theirs.streams], medium.cpu, 10),
        compared(f"{medium.rows:,} rows, first row", [s.first_row for s in theirs.streams], medium.first_row, 50),
        *(compared(name, [theirs.latencies[name]], ours.latencies[name], 20) for name in SMALL),
        compared("start to first answer", [theirs.start], ours.start, 50),
    ]
    print(machine())
    print_table(["work", "Spark", "Firesteel", "ratio", "target"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--medium", type=float, default=0.5, help="scale factor; 0.5 is 3 million rows")
    parser.add_argument("--large", type=float, default=12, help="scale factor; 12 is 72 million rows")
    arguments = parser.parse_args()
    medium_data = generate("tpch", arguments.medium, ["lineitem", "nation"])
    large_data = generate("tpch", arguments.large, ["lineitem"])

    with tempfile.TemporaryDirectory(prefix="firesteel-bench-") as scratch:
        with firesteel(Path(scratch, "medium")) as server:
            ours = measure(server, medium_data, ["false"])
        with firesteel(Path(scratch, "large")) as server:
            large = large_on_firesteel(server, large_data)
        with spark(Path(scratch, "spark")) as server:
            theirs = measure(server, medium_data, ["false", "true"])
            expected, their_large = large_on_spark(server, large_data)

    report(theirs, ours, their_large, large)
    checks = {
        "small statements": ours.answers == theirs.answers,
        "every value of the medium scan": len({(s.rows, s.checksum) for s in ours.streams + theirs.streams}) == 1,
        "count and key sum of the large scan": (large.rows, large.checksum) == expected,
    }
    for name, same in checks.items():
        print(f"{name}: {'same as Spark' if same else 'DIFFERENT'}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
