"""Measures how statements share a server: the memory limit, a small query under load, pool weights, and stopping.

python bench/share.py TPCH_QUERY_FOLDER [--only PART...]
"""

import argparse
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import Server, Session, SqlError, add_tables, firesteel, generate, machine, print_table, seconds, spark
from tpc import read_queries, same_rows

OVERHEAD_MB = 128

# Each gives a few rows that depend on the order of all the rows, or on every window.
WHOLE_TABLE = {
    "sort": """SELECT count(*), sum(n % 1000 * (hash(l_orderkey, l_linenumber) % 1000)), sum(hash(*)) FROM (
        SELECT *, row_number() OVER (ORDER BY l_shipdate, l_comment, l_orderkey, l_linenumber) AS n FROM lineitem)""",
    "window": """SELECT count(*), sum(hash(*)) FROM (
        SELECT *, sum(l_quantity) OVER (PARTITION BY l_orderkey) FROM lineitem)""",
    "large windows": """SELECT count(*), sum(hash(*)) FROM (
        SELECT *, sum(l_quantity) OVER (PARTITION BY l_returnflag) FROM lineitem)""",
    "distinct": "SELECT count(DISTINCT l_comment), count(DISTINCT l_orderkey) FROM lineitem",
    "collect": """SELECT count(*), sum(hash(array_sort(comments))) FROM (
        SELECT collect_list(l_comment) AS comments FROM lineitem GROUP BY l_partkey)""",
}

ENDLESS = {
    "cross join": "SELECT max(a.l_partkey ^ b.l_suppkey) FROM lineitem a, lineitem b",
    "slow regex": r"SELECT count_if(l_comment RLIKE '(.+).*\\1.*\\1#') FROM lineitem",
    "sort": "SELECT sum(hash(*)) FROM (SELECT *, rank() OVER (ORDER BY l_comment) FROM lineitem, range(20))",
    "aggregate": "SELECT count(DISTINCT l_comment, id) FROM lineitem, range(100)",
}

POOLS = """<allocations>
  <pool name="three"><weight>3</weight></pool> <pool name="one"><weight>1</weight></pool>
  <pool name="hundred"><weight>100</weight></pool> <pool name="guaranteed"><minShare>1</minShare></pool>
</allocations>"""


def tpch_session(server: Server, scale: float = 1, user: str = "bench") -> Session:
    session = server.connect(user)
    add_tables(session, "tpch", generate("tpch", scale))
    return session


@contextmanager
def looping(server: Server, sql: str, pools: list[str]) -> Iterator[Counter[str]]:
    """A session in each of `pools` runs `sql` over and over. Counts the runs of each pool."""
    runs: Counter[str] = Counter()
    stop = threading.Event()

    def loop(session: Session, pool: str) -> None:
        with session:
            session.query(f"SET spark.sql.thriftserver.scheduler.pool={pool}")
            while not stop.is_set():
                session.query(sql)
                runs[pool] += 1

    with ThreadPoolExecutor(len(pools)) as threads:
        loops = [threads.submit(loop, tpch_session(server), pool) for pool in pools]
        try:
            yield runs
        finally:
            stop.set()
        for done in loops:
            done.result()


def memory(scratch: Path, queries: Mapping[str, str], scale: float, limit_mb: int) -> None:
    """The answers under the limit must be those of a server with 8 GB."""
    queries = {**queries, **WHOLE_TABLE}
    limits = ["--driver-memory", f"{limit_mb}m", "--conf", f"spark.driver.memoryOverhead={OVERHEAD_MB}m"]
    answers, rows = [], []
    for name, flags in [("8g", ["--driver-memory", "8g"]), (f"{limit_mb}m", limits)]:
        with firesteel(scratch / name, *flags) as server, tpch_session(server, scale) as session:
            start = time.perf_counter()
            answers.append({query: session.query(sql).rows for query, sql in queries.items()})
            rows.append([name, seconds(time.perf_counter() - start), f"{server.peak_rss() >> 20} MB"])
            peak_mb = server.peak_rss() >> 20
    print_table([f"--driver-memory, scale {scale:g}", f"{len(queries)} queries", "peak RSS"], rows)
    if wrong := [query for query in queries if not same_rows(answers[1][query], answers[0][query])]:
        sys.exit(f"Other answers under the limit: {' '.join(wrong)}")
    if peak_mb > limit_mb + OVERHEAD_MB:
        sys.exit(f"The server went over {limit_mb} + {OVERHEAD_MB} MB.")


def latency(scratch: Path, queries: Mapping[str, str]) -> None:
    rows = []
    for start in (firesteel, spark):
        with (
            start(scratch / start.__name__, "--conf", "spark.scheduler.mode=FAIR") as server,
            tpch_session(server) as session,
        ):
            session.query("SET spark.sql.thriftserver.scheduler.pool=dashboard")
            times: list[float] = []
            for _ in range(20):
                point_query(session)
            with looping(server, queries["q21"], ["etl"] * 4):
                time.sleep(3)
                end = time.monotonic() + 30
                while time.monotonic() < end:
                    times.append(point_query(session))
                    time.sleep(0.02)
            p99 = statistics.quantiles(times, n=100, method="inclusive")[98]
            rows.append([server.name, str(len(times)), *map(seconds, [statistics.median(times), p99, max(times)])])
    print_table(["a point query beside four q21", "runs", "median", "p99", "worst"], rows)


def point_query(session: Session) -> float:
    start = time.perf_counter()
    if session.query("SELECT n_name FROM nation WHERE n_nationkey = 7").rows != [("GERMANY",)]:
        sys.exit("The point query gave a wrong answer.")
    return time.perf_counter() - start


def weights(scratch: Path, queries: Mapping[str, str]) -> None:
    """Both pools run the same query, so their runs are in the ratio of their CPU time."""
    (scratch / "pools.xml").write_text(POOLS)
    flags = ["--master", "local[2]", "--conf", f"spark.scheduler.allocation.file={scratch / 'pools.xml'}"]
    rows = []
    with firesteel(scratch / "server", *flags) as server:
        for first, second in [("three", "one"), ("hundred", "guaranteed")]:
            with looping(server, queries["q1"], [first, second] * 2) as runs:
                time.sleep(20)
                rows.append([f"{first} : {second}", f"{runs[first]} : {runs[second]}"])
    print_table(["pools on two threads", "runs of q1 in 20 s"], rows)


def stopping(scratch: Path) -> None:
    rows = []
    with firesteel(scratch / "server") as server, tpch_session(server) as session:
        session.query("SET spark.sql.thriftServer.queryTimeout=2")
        for name, sql in ENDLESS.items():
            deadline = time.perf_counter() + 2
            with suppress(SqlError):
                session.query(sql)
            if time.perf_counter() < deadline:
                sys.exit(f"The {name} ended before its timeout.")
            rows.append([name, seconds(last_work(server) - deadline)])
    print_table(["timed out inside", "idle after"], rows)


def last_work(server: Server) -> float:
    """When the server's CPU time last grew, to within a clock tick of 10 ms."""
    used, grown = server.cpu_seconds(), time.perf_counter()
    while time.perf_counter() < grown + 0.1:
        time.sleep(0.002)
        if (now := server.cpu_seconds()) > used:
            used, grown = now, time.perf_counter()
    return grown


def main() -> None:
    parts: dict[str, Callable[[Path], None]] = {
        "memory-1": lambda scratch: memory(scratch, queries, 1, 256),
        "memory-10": lambda scratch: memory(scratch, queries, 10, 1024),
        "latency": lambda scratch: latency(scratch, queries),
        "weights": lambda scratch: weights(scratch, queries),
        "stopping": stopping,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queries", type=Path, help="a folder with one .sql file for each TPC-H query")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    queries = read_queries(options.queries, [])
    for part in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
        print()
    print(machine())


if __name__ == "__main__":
    main()
