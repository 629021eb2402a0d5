#!/usr/bin/env python3
"""Keeps many sessions open and some of them busy, with random cancels and disconnects.

It fails on a wrong answer, on any error but a cancel, and if memory, threads or descriptors grow.
"""

import argparse
import random
import resource
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

from harness import Server, Session, SqlError, add_tables, firesteel, generate, machine, print_table

USERS = 20
SAMPLES = 200

ANSWERED = [
    "SELECT n_name FROM nation WHERE n_nationkey = 7",
    "SELECT l_returnflag, count(*), sum(l_quantity) FROM lineitem GROUP BY 1 ORDER BY 1",
    "SELECT c_name, sum(o_totalprice) FROM customer JOIN orders ON c_custkey = o_custkey GROUP BY 1 ORDER BY 2 LIMIT 5",
    "SHOW TABLES",
]
ENDLESS = "SELECT max(l_orderkey ^ id) FROM lineitem, range(1000000000000)"
ENDLESS_ROWS = "SELECT id, repeat('x', 100) || id FROM range(1000000000000)"

# Each measure, and how far its median in the last third may be over that in the middle third: a factor and an amount.
MEASURES: dict[str, tuple[Callable[[Server], int], float, int]] = {
    "RSS, MB": (lambda server: server.rss() // 10**6, 1.1, 10),
    "threads": (Server.threads, 1.1, 4),
    "descriptors": (Server.descriptors, 1, 20),
}


def connect(server: Server, number: int) -> Session:
    session = server.connect(f"user{number % USERS}")
    session.query("USE tpch")
    return session


class Worker:
    """One busy session."""

    def __init__(self, server: Server, number: int, answers: dict[str, object]) -> None:
        self.server, self.number, self.answers = server, number, answers
        self.random = random.Random(number)
        self.session = connect(server, number)

    def run(self, stop: threading.Event) -> Counter[str]:
        weights = {self.query: 70, self.write: 4, self.cancel: 8, self.race_a_cancel: 8, self.leave: 6, self.stall: 4}
        done: Counter[str] = Counter()
        try:
            while not stop.is_set():
                (step,) = self.random.choices(list(weights), list(weights.values()))
                step()
                done[step.__name__.replace("_", " ")] += 1
                self.pause()
        finally:
            self.session.close()
        return done

    def pause(self) -> None:
        time.sleep(self.random.uniform(0, 0.1))

    def query(self) -> None:
        sql = self.random.choice(ANSWERED)
        check(self.session.query(sql), self.answers[sql], sql)

    def write(self) -> None:
        table, count = f"default.t{self.number}", self.random.randrange(1000)
        self.session.query(f"CREATE TABLE {table} USING parquet AS SELECT id FROM range({count})")
        check(self.session.query(f"SELECT count(id) FROM {table}").rows, [(count,)], table)
        self.session.query(f"DROP TABLE {table}")

    def cancel(self) -> None:
        operation = self.session.execute(ENDLESS, wait=False)
        self.pause()
        check(self.is_cancelled(operation), True, "a cancel")

    def race_a_cancel(self) -> None:
        self.is_cancelled(self.session.execute(self.random.choice(ANSWERED), wait=False))

    def leave(self) -> None:
        self.session.execute(ENDLESS, wait=False)
        self.reconnect()

    def stall(self) -> None:
        operation = self.session.execute(ENDLESS_ROWS)
        check(len(next(self.session.fetch(operation, 1000))), 1000, "a page")
        self.reconnect()

    def reconnect(self) -> None:
        self.pause()
        self.session.close()
        self.session = connect(self.server, self.number)

    def is_cancelled(self, operation: bytes) -> bool:
        """Cancels it, and says whether that came in time."""
        self.session.cancel(operation)
        try:
            list(self.session.fetch(operation))
            return False
        except SqlError as error:
            if "[QUERY_CANCELLED]" not in str(error):
                raise
            return True
        finally:
            self.session.close_operation(operation)


def check(found: object, expected: object, what: str) -> None:
    if found != expected:
        sys.exit(f"Expected {expected} of {what}, and got {found}.")


def sample(server: Server) -> list[int]:
    return [measure(server) for measure, _, _ in MEASURES.values()]


def soak(server: Server, sessions: int, busy: int, seconds: float) -> tuple[Counter[str], list[list[int]]]:
    """What was done, and samples: one before the load, those under it, and one after it."""
    with ExitStack() as stack:
        first = stack.enter_context(server.connect())
        add_tables(first, "tpch", generate("tpch", 0.01))
        answers: dict[str, object] = {sql: first.query(sql) for sql in ANSWERED}
        idle = [stack.enter_context(connect(server, number)) for number in range(busy, sessions)]
        workers = [Worker(server, number, answers) for number in range(busy)]
        samples, stop = [sample(server)], threading.Event()
        with ThreadPoolExecutor(busy) as threads:
            runs = [threads.submit(worker.run, stop) for worker in workers]
            try:
                end = time.monotonic() + seconds
                while time.monotonic() < end and not wait(runs, seconds / SAMPLES, FIRST_EXCEPTION).done:
                    samples.append(sample(server))
            finally:
                stop.set()
        done = sum((run.result() for run in runs), Counter[str]())
        for session in idle:
            check(session.query(ANSWERED[0]), answers[ANSWERED[0]], "an idle session")
    time.sleep(2)
    return done, [*samples, sample(server)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=1000)
    parser.add_argument("--busy", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=600)
    arguments = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with tempfile.TemporaryDirectory(prefix="firesteel-soak-") as scratch, firesteel(Path(scratch, "server")) as server:
        done, samples = soak(server, arguments.sessions, arguments.busy, arguments.seconds)
        log = (server.folder / "server.log").read_text().splitlines()
    complaints = [line for line in log if any(word in line for word in (" WARN ", " ERROR ", "panicked"))]

    rows = []
    for (name, (_, factor, amount)), values in zip(MEASURES.items(), zip(*samples, strict=True), strict=True):
        before, *loaded, after = values
        thirds = [statistics.median_low(loaded[len(loaded) * n // 3 : len(loaded) * (n + 1) // 3]) for n in range(3)]
        trend = "flat" if thirds[2] <= thirds[1] * factor + amount else "GROWS"
        rows.append([name, *map(str, (before, *thirds, max(loaded), after)), trend])
    print(f"{machine()}. {arguments.sessions} sessions, {arguments.busy} busy, {arguments.seconds:g} s.")
    print(", ".join(f"{name}: {count:,}" for name, count in done.most_common()))
    print_table(["median", "before", "first third", "middle", "last third", "peak", "all closed", "trend"], rows)
    print(f"{len(complaints)} complaints in the server's log.", *complaints[:10], sep="\n")
    return 1 if complaints or any(row[-1] != "flat" for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
