#!/usr/bin/env python3
"""Writes, beside real Spark, with default settings: monthly partitions, daily partitions, and CTAS in each format."""

import argparse
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import Server, Session, add_tables, firesteel, generate, machine, print_table, ratio, seconds, spark

COPIES = 12
MONTHLY = """USING parquet PARTITIONED BY (month) AS
    SELECT *, date_format(l_shipdate, 'yyyy-MM') AS month FROM copies
    WHERE l_shipmode = 'AIR' AND l_shipinstruct = 'NONE' AND l_shipdate < DATE '1998-12-01'"""
DAILY = """USING parquet PARTITIONED BY (day) AS
    SELECT *, pmod(datediff(l_shipdate, DATE '1992-01-01'), 2400) AS day FROM lineitem"""
FORMATS = {
    "Parquet": "USING parquet",
    "ORC": "USING orc",
    "CSV": "USING csv",
    "JSON": "USING json",
    "Hive text": "STORED AS TEXTFILE",
}
SMALL_MEMORY_MIB = 512


@dataclass
class Write:
    elapsed: float
    sizes: list[int]
    folder: Path

    def __str__(self) -> str:
        files = f"{len(self.sizes):,} files of median {statistics.median(self.sizes) / 1e3:,.0f} KB"
        return f"{seconds(self.elapsed)}, {sum(self.sizes) / 1e6:.0f} MB in {files}"


def write(server: Server, session: Session, table: str, clauses: str) -> Write:
    started = time.perf_counter()
    session.query(f"CREATE TABLE {table} {clauses}")
    elapsed = time.perf_counter() - started
    folder = server.folder / "spark-warehouse/bench.db" / table
    return Write(elapsed, [file.stat().st_size for file in folder.rglob("part-*")], folder)


def checksum(session: Session, source: str) -> tuple[int, ...]:
    """Of every value, whatever the order of the rows."""
    return session.query(f"SELECT count(*), sum(hash(*)) FROM {source}").rows[0]


def table_name(format_name: str) -> str:
    return "as_" + format_name.lower().replace(" ", "_")


def measure(server: Server, session: Session, data: Path, copies: Path) -> dict[str, Write]:
    """Each format first writes a few rows, so that Spark has loaded and compiled its writer."""
    add_tables(session, "bench", data)
    session.query(f"CREATE TABLE copies USING parquet LOCATION '{copies}'")
    writes = {}
    for name, clause in FORMATS.items():
        write(server, session, f"warm_{table_name(name)}", f"{clause} AS SELECT * FROM lineitem LIMIT 100000")
        writes[name] = write(server, session, table_name(name), f"{clause} AS SELECT * FROM lineitem")
    writes["monthly"] = write(server, session, "monthly", MONTHLY)
    return writes


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


def report(theirs: dict[str, Write], ours: dict[str, Write], monthly_rows: int, daily: Write, peak_rss: int) -> None:
    def compared(work: str, name: str, speed: int, target: str, met: bool) -> list[str]:
        a, b = theirs[name], ours[name]
        fast = verdict(f"{speed}x", a.elapsed >= speed * b.elapsed)
        return [work, str(a), str(b), ratio(a.elapsed, b.elapsed), f"{fast}; {verdict(target, met)}"]

    months = len(list(ours["monthly"].folder.glob("month=*")))
    one_each = len(ours["monthly"].sizes) == months
    rows = [compared(f"{monthly_rows:,} rows into {months} months", "monthly", 4, "a file each", one_each)]
    for name in FORMATS:
        small = sum(ours[name].sizes) <= 1.1 * sum(theirs[name].sizes)
        rows.append(compared(f"CTAS, {name}", name, 3 if name == "Parquet" else 2, "size +10%", small))
    fits = verdict(f"{SMALL_MEMORY_MIB} MiB", peak_rss <= SMALL_MEMORY_MIB * 2**20)
    rows.append(["2,400 partitions", "", f"{daily}, peak RSS {peak_rss / 2**20:.0f} MiB", "", fits])
    print(machine())
    print_table(["work", "Spark", "Firesteel", "ratio", "target"], rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=1, help=f"1 is 6 million rows, and {COPIES} times that to filter"
    )
    data = generate("tpch", parser.parse_args().scale, ["lineitem"])

    # Beside the data, so that the copies can be links and the writes reach a real disk.
    with tempfile.TemporaryDirectory(prefix="write-", dir=data.parent) as name:
        scratch = Path(name)
        (copies := scratch / "copies").mkdir()
        for copy in range(COPIES):
            (copies / f"{copy}.parquet").hardlink_to(data / "lineitem.parquet")
        with spark(scratch / "spark") as server, server.connect() as session:
            theirs = measure(server, session, data, copies)
            source, monthly = checksum(session, "lineitem"), checksum(session, "monthly")
        with firesteel(scratch / "ours") as server, server.connect() as session:
            ours = measure(server, session, data, copies)
            checks = {name: checksum(session, table_name(name)) == source for name in FORMATS}
            checks["monthly"] = checksum(session, "monthly") == monthly
        small_memory = ("--driver-memory", f"{SMALL_MEMORY_MIB}m")
        with firesteel(scratch / "small", *small_memory) as server, server.connect() as session:
            add_tables(session, "bench", data)
            daily, peak_rss = write(server, session, "daily", DAILY), server.peak_rss()
            checks["daily"] = checksum(session, "(SELECT * EXCEPT (day) FROM daily)") == source
        report(theirs, ours, monthly[0], daily, peak_rss)

    for name, same in checks.items():
        print(f"{name}: {'same rows as Spark' if same else 'DIFFERENT'}")
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
