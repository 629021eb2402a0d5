"""Kills a real server, or fills its disk, at each step of each kind of commit, while another reads and writes.

CRASH_SEED picks other rows and timings.
"""

import itertools
import os
import random
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from thrift.transport.TTransport import TTransportException

from process import eventually
from rpc import Refused, connect

SEED = int(os.environ.get("CRASH_SEED", "1"))
MISSING = None
DYNAMIC = ("--conf", "spark.sql.sources.partitionOverwriteMode=dynamic")

# Each statement changes the partitions a to c of `t`, or the tables `u` and `v`. {n} is the number of rows it writes.
ROWS = "SELECT id + 1000 AS id, elt(CAST(id % 2 AS INT) + 1, 'b', 'c') AS p FROM range({n})"
COMMITS = {
    "append": "INSERT INTO t PARTITION (p = 'a') SELECT id + 1000 FROM range({n})",
    "append to a new partition": f"INSERT INTO t {ROWS}",
    "overwrite one partition": "INSERT OVERWRITE t PARTITION (p = 'a') SELECT id + 1000 FROM range({n})",
    "overwrite dynamically": f"INSERT OVERWRITE t {ROWS}",
    "overwrite from itself": "INSERT OVERWRITE u SELECT id + {n} FROM u",
    "optimize": "OPTIMIZE t WHERE p IN ('a', 'b')",
    "truncate": "TRUNCATE TABLE t PARTITION (p = 'a')",
    "drop a partition": "ALTER TABLE t DROP PARTITION (p = 'a')",
    "rename a partition": "ALTER TABLE t PARTITION (p = 'a') RENAME TO PARTITION (p = 'c')",
    "create": f"CREATE TABLE v USING parquet PARTITIONED BY (p) AS {ROWS}",
    "replace": f"CREATE OR REPLACE TABLE u USING parquet PARTITIONED BY (p) AS {ROWS}",
    "rename": "ALTER TABLE u RENAME TO v",
    "drop": "DROP TABLE u",
    "undrop": "UNDROP TABLE v",
}
PROBES = {
    "t": "SELECT p, id FROM t WHERE p <> 'other' ORDER BY p, id",
    "u": "SELECT id FROM u ORDER BY id",
    "v": "SELECT id FROM v ORDER BY id",
}


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("faults.c"), "-ldl"], check=True)
    return library


def probe(client, table):
    try:
        return client.query(PROBES[table])
    except Refused as error:
        assert "[TABLE_OR_VIEW_NOT_FOUND]" in str(error)
        return MISSING


def contents(client):
    return {table: probe(client, table) for table in PROBES}


def set_up(client, kind):
    for table in PROBES:
        client.query(f"DROP TABLE IF EXISTS {table} PURGE")
    client.query("CREATE TABLE t USING parquet PARTITIONED BY (p) AS VALUES (1L, 'a'), (2L, 'b') AS _(id, p)")
    client.query("INSERT INTO t VALUES (3, 'a'), (4, 'b')")
    client.query("CREATE TABLE u USING parquet AS SELECT id FROM range(3)")
    if kind == "undrop":
        client.query("CREATE TABLE v USING parquet AS SELECT id FROM range(5)")
        client.query("DROP TABLE v")


@contextmanager
def repeating(step, pauses):
    """Runs `step` again and again beside the block, and fails if it does."""
    done, errors = threading.Event(), []

    def repeat():
        try:
            for count in itertools.count():
                step(count)
                if done.wait(pauses.random() / 200):
                    return
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert not errors


class Trial:
    """One kind of commit, run on a server that fails while a steady one watches."""

    def __init__(self, start, faults, plan, kind):
        self.start_victim = lambda: start(*DYNAMIC, LD_PRELOAD=faults, FAULT_PLAN=plan)
        self.plan, self.kind, self.random = plan, kind, random.Random(f"{SEED} {kind}")
        self.statement = COMMITS[kind].format(n=self.random.randrange(2, 50))
        self.steady = start(*DYNAMIC)
        self.checker, self.reader, self.writer = (connect(self.steady) for _ in range(3))
        self.victim = self.start_victim()
        set_up(self.checker, kind)
        self.before = contents(self.checker)
        self.checker.query(self.statement)
        self.after = contents(self.checker)
        assert (self.before != self.after) == (kind != "optimize")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.steady.kill()
        self.victim.kill()

    def run(self, fault, step):
        """Whether the commit got as far as `step`."""
        set_up(self.checker, self.kind)
        client = connect(self.victim)
        readings, appended = [], []

        def append(count):
            self.writer.query(f"INSERT INTO t PARTITION (p = 'other') VALUES ({count})")
            appended.append((count,))

        with repeating(lambda _: readings.append(contents(self.reader)), self.random), repeating(append, self.random):
            self.plan.write_text(f"{fault} {step}")
            try:
                client.query(self.statement)
                possible = [self.after]
            except Refused as error:
                assert fault == "full", error
                possible = [self.before]
            except (TTransportException, OSError, EOFError):
                assert fault == "kill"
                possible = [self.before, self.after]
            reached = self.plan.read_text().startswith("!")
            self.plan.unlink()
            time.sleep(self.random.random() / 100)
        client.vanish()

        final = contents(self.checker)
        assert final in possible, f"{fault} at step {step}"
        for table in PROBES:
            seen = [reading[table] for reading in readings] + [final[table]]
            changes = [rows for rows, _ in itertools.groupby([self.before[table], *seen])]
            assert changes in ([final[table]], [self.before[table], final[table]]), f"{fault} at step {step}"
        assert self.checker.query("SELECT id FROM t WHERE p = 'other' ORDER BY id") == appended
        if reached and fault == "kill":
            self.victim.kill()
            self.victim = self.start_victim()
        return reached


@pytest.mark.parametrize("kind", COMMITS)
def test_a_commit_is_all_or_nothing_at_some_steps(start, faults, tmp_path, kind):
    with Trial(start, faults, tmp_path / "plan", kind) as trial:
        assert trial.run("full", trial.random.randrange(1, 6))
        trial.run("kill", trial.random.randrange(6, 20))


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "full"])
def test_every_commit_is_all_or_nothing_at_every_step(start, faults, tmp_path, fault):
    interrupted = 0
    for kind in COMMITS:
        with Trial(start, faults, tmp_path / "plan", kind) as trial:
            steps = next(step for step in itertools.count(1) if not trial.run(fault, step)) - 1
        assert steps >= 5, kind
        interrupted += steps
    print(f"{interrupted} commits were interrupted by '{fault}'.")
    assert interrupted >= 200


def test_a_restart_removes_what_a_killed_write_had_staged(start, tmp_path):
    server = start()
    client = connect(server)
    client.query("CREATE TABLE t USING parquet AS SELECT id FROM range(3)")
    client.query("SET spark.sql.files.maxRecordsPerFile=100000")
    client.execute("INSERT OVERWRITE t SELECT /*+ COALESCE(1) */ id FROM range(1000000000000)", runAsync=True)
    staging = tmp_path / "spark-warehouse/t/.firesteel/staging"
    eventually(lambda: any(staging.rglob("*.parquet")))
    server.kill()

    assert connect(start()).query("SELECT count(*) FROM t") == [(3,)]

    def is_swept():
        with suppress(FileNotFoundError):
            return not any(staging.iterdir())
        return True

    eventually(is_swept)
