#!/usr/bin/env python3
"""Times a large fetch through each real client, beside Spark. `source tests/tools.sh` installs the clients."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import impala.dbapi
from pyhive import hive

from harness import Server, add_tables, firesteel, generate, machine, print_table, ratio, seconds, spark, spark_home

SCAN = "SELECT * FROM tpch.lineitem"
FETCH_ROWS = 10_000
KYUUBI, ARROW = "Kyuubi JDBC", "Kyuubi JDBC, Arrow"


@dataclass
class Fetched:
    rows: int
    checksum: int
    """Of every value. The order of the rows does not count."""
    elapsed: float


def jdbc(jars: str, options: str, server: Server) -> Fetched:
    java = [
        "java",
        "--add-opens=java.base/java.nio=ALL-UNNAMED",
        "-cp",
        jars,
        str(Path(__file__).with_name("Fetch.java")),
    ]
    url = f"jdbc:hive2://127.0.0.1:{server.port}/default{options}"
    result = subprocess.run([*java, url, SCAN, str(FETCH_ROWS)], cwd=server.folder, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    rows, checksum, elapsed = result.stdout.split()[-3:]
    return Fetched(int(rows), int(checksum), float(elapsed))


def python(connect: Callable[[str, int], Any], server: Server) -> Fetched:
    with connect("127.0.0.1", server.port) as connection, connection.cursor() as cursor:
        rows, checksum, started = 0, 0, time.perf_counter()
        cursor.arraysize = FETCH_ROWS
        cursor.execute(SCAN)
        while page := cursor.fetchmany(FETCH_ROWS):
            rows, checksum = rows + len(page), checksum + sum(map(hash, page))
        return Fetched(rows, checksum, time.perf_counter() - started)


def clients() -> dict[str, Callable[[Server], Fetched]]:
    hive_4, kyuubi = os.environ["HIVE_JDBC_4_JAR"], os.environ["KYUUBI_JDBC_JAR"]
    return {
        "Hive JDBC 2.3, as in beeline": partial(jdbc, str(spark_home() / "jars/*"), ""),
        # Without a fetch size in its URL, this driver does not connect to Spark.
        "Hive JDBC 4": partial(jdbc, hive_4, f";fetchSize={FETCH_ROWS}"),
        KYUUBI: partial(jdbc, kyuubi, ""),
        ARROW: partial(jdbc, kyuubi, "?kyuubi.operation.result.format=arrow"),
        "PyHive": partial(python, hive.connect),
        "impyla": partial(python, partial(impala.dbapi.connect, auth_mechanism="PLAIN", user="bench", password="no")),
    }


def measure(server: Server, data: Path, names: list[str]) -> dict[str, Fetched]:
    with server.connect() as session:
        add_tables(session, "tpch", data)
        list(session.pages(SCAN))
    return {name: clients()[name](server) for name in names}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=0.05, help="of TPC-H lineitem; 0.05 is 300,000 rows")
    data = generate("tpch", parser.parse_args().scale, ["lineitem"])
    with tempfile.TemporaryDirectory(prefix="firesteel-bench-") as scratch:
        with firesteel(Path(scratch, "firesteel")) as server:
            ours = measure(server, data, list(clients()))
        with spark(Path(scratch, "spark")) as server:
            theirs = measure(server, data, [name for name in ours if name != ARROW])
    # Spark has no Arrow format.
    theirs[ARROW] = theirs[KYUUBI]

    rows = []
    for name, our in ours.items():
        their = theirs[name]
        values = "same" if (our.rows, our.checksum) == (their.rows, their.checksum) else "DIFFERENT"
        rows.append([name, seconds(their.elapsed), seconds(our.elapsed), ratio(their.elapsed, our.elapsed), values])
    print(machine())
    print_table([f"{ours[KYUUBI].rows:,} rows", "Spark", "Firesteel", "ratio", "values"], rows)
    return 0 if all(row[-1] == "same" for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
