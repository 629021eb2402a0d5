"""Times TPC-H or TPC-DS on Firesteel, Spark, Sail and DuckDB, and checks Firesteel's answers against Spark's.

pip install -r bench/requirements-rivals.txt
python bench/tpc.py tpch QUERY_FOLDER
python bench/tpc.py tpch bench/analyst --engines Firesteel Cached Spark

"Firesteel" runs with its column cache off, and "Cached" with the default settings.
"""

import argparse
import json
import math
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import add_tables, firesteel, generate, machine, print_table, ratio, seconds, spark

OURS = {"Firesteel": ["firesteel.cache.columns=0"], "Cached": []}
ENGINES = [*OURS, "Spark", "Sail", "DuckDB"]

Rows = Sequence[Sequence[object]]
Runner = Callable[[str], Rows]


@dataclass
class Outcome:
    rows: Rows
    seconds: float


@contextmanager
def thrift_server(engine: str, data: Path, flags: Sequence[str]) -> Iterator[Runner]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / engine
        with firesteel(folder, *flags) if engine in OURS else spark(folder) as server, server.connect() as session:
            add_tables(session, "tpc", data)
            yield lambda sql: session.query(sql).rows
            print(f"{engine}: peak RSS {server.peak_rss() >> 20} MB, CPU {seconds(server.cpu_seconds())}")


@contextmanager
def sail(data: Path) -> Iterator[Runner]:
    os.environ |= {"SAIL_OPTIMIZER__ENABLE_JOIN_REORDER": "true", "RUST_LOG": "error"}
    from pysail.spark import SparkConnectServer
    from pyspark.sql import SparkSession

    server = SparkConnectServer(ip="127.0.0.1")
    server.start()
    try:
        _, port = server.listening_address
        session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
        for file in data.glob("*.parquet"):
            session.read.parquet(str(file)).createOrReplaceTempView(file.stem)
        yield lambda sql: session.sql(sql).collect()
        session.stop()
    finally:
        server.stop()


@contextmanager
def duck(data: Path) -> Iterator[Runner]:
    import duckdb

    with duckdb.connect() as connection:
        for file in data.glob("*.parquet"):
            connection.read_parquet(str(file)).create_view(file.stem)
        yield lambda sql: connection.execute(sql.replace("`", '"')).fetchall()


def measure(engine: str, data: Path, queries: dict[str, str], options: argparse.Namespace) -> dict[str, Outcome]:
    """Each query's best time. A query that fails is reported, and left out."""
    flags = [flag for setting in [*OURS.get(engine, []), *options.conf] for flag in ("--conf", setting)]
    others = {"Sail": sail, "DuckDB": duck}
    runs = options.spark_runs if engine == "Spark" else options.runs
    outcomes: dict[str, Outcome] = {}
    with others[engine](data) if engine in others else thrift_server(engine, data, flags) as run:
        for name, sql in queries.items():
            try:
                outcomes[name] = min((timed(run, sql) for _ in range(runs)), key=lambda it: it.seconds)
            except Exception as error:
                print(f"{engine} failed on {name}: {str(error)[:300]}", file=sys.stderr)
    return outcomes


def timed(run: Runner, sql: str) -> Outcome:
    start = time.perf_counter()
    rows = run(sql)
    return Outcome(rows, time.perf_counter() - start)


def same_value(ours: object, expected: object) -> bool:
    """A sum of doubles depends on the order in which they were added."""
    if isinstance(ours, float) and isinstance(expected, float):
        return math.isclose(ours, expected, rel_tol=1e-9) or (math.isnan(ours) and math.isnan(expected))
    return ours == expected


def same_rows(ours: Rows, expected: Rows) -> bool:
    """Rows that tie under ORDER BY may come in any order, so the order is not compared."""

    def key(row: Sequence[object]) -> list[str]:
        return [f"{value:.6g}" if isinstance(value, float) else str(value) for value in row]

    pairs = zip(sorted(ours, key=key), sorted(expected, key=key), strict=False)
    return len(ours) == len(expected) and all(len(a) == len(b) and all(map(same_value, a, b)) for a, b in pairs)


def report(names: Sequence[str], results: dict[str, dict[str, Outcome]]) -> None:
    """The totals cover the queries that every engine finished."""
    rivals = [engine for engine in results if engine not in OURS] if "Firesteel" in results else []

    def row(label: str, covered: Sequence[str]) -> list[str]:
        finished = {engine: found for engine, found in results.items() if all(name in found for name in covered)}
        times = {engine: sum(found[name].seconds for name in covered) for engine, found in finished.items()}
        cells = [seconds(times[engine]) if engine in times else "failed" for engine in results]
        ours = times.get("Firesteel")
        return [label, *cells, *(ratio(times[rival], ours) if ours and rival in times else "" for rival in rivals)]

    common = [name for name in names if all(name in found for found in results.values())]
    header = ["query", *results, *(f"{rival} / Firesteel" for rival in rivals)]
    print_table(header, [*(row(name, [name]) for name in names), row(f"total of {len(common)}", common)])
    print(machine())


def read_queries(folder: Path, only: Sequence[str]) -> dict[str, str]:
    files = sorted(folder.glob("*.sql"), key=lambda file: (int(re.sub(r"\D", "", file.stem) or 0), file.stem))
    return {file.stem: file.read_text().strip().removesuffix(";") for file in files if not only or file.stem in only}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["tpch", "tpcds"])
    parser.add_argument("queries", type=Path, help="a folder with one .sql file for each query, in Spark's dialect")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--only", nargs="+", default=[], metavar="QUERY")
    parser.add_argument("--runs", type=int, default=3, help="each query's time is the best of this many")
    parser.add_argument("--spark-runs", type=int, default=2, help="likewise for Spark, whose runs are long")
    parser.add_argument("--answers", type=Path, help="a JSON file that keeps Spark's answers for runs without Spark")
    parser.add_argument("--conf", action="append", default=[], metavar="KEY=VALUE", help="a setting for Firesteel")
    return parser.parse_args()


def main() -> None:
    options = arguments()
    queries, data = read_queries(options.queries, options.only), generate(options.benchmark, options.scale)
    results = {engine: measure(engine, data, queries, options) for engine in options.engines}
    report(list(queries), results)

    answers = json.loads(options.answers.read_text()) if options.answers and options.answers.exists() else {}
    answers |= {name: outcome.rows for name, outcome in results.get("Spark", {}).items()}
    if options.answers and "Spark" in results:
        options.answers.write_text(json.dumps(answers))
    bad = []
    for engine, ours in ((engine, results[engine]) for engine in OURS if engine in results):
        right = [name for name in ours if name in answers and same_rows(ours[name].rows, answers[name])]
        print(f"{engine}: {len(right)} of {len(queries)} answers are Spark's.")
        bad += [f"{name} ({engine})" for name in queries if name not in right and (name in answers or name not in ours)]
    if bad:
        sys.exit(f"Wrong or failed: {', '.join(bad)}")


if __name__ == "__main__":
    main()
