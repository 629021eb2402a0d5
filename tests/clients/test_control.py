"""The ways in which a statement ends early: a cancel, a timeout, a client that leaves, and a panic."""

import subprocess
import time
from pathlib import Path

import pytest

from process import ENDLESS, eventually
from rpc import Connection, Refused, State, T, connect, is_open

TIMEOUT = "spark.sql.thriftServer.queryTimeout"

NEVER_ENDING = {
    "scan": ENDLESS,
    "cross join": "SELECT max(a.id ^ b.id) FROM range(100000000) a, range(100000) b",
    "slow regex": r"SELECT count_if(repeat(md5(string(id)), 4) RLIKE '(.+).*\\1.*\\1#') FROM range(1000000000)",
    "write": f"CREATE TABLE t USING parquet AS {ENDLESS.replace(' FROM', ' AS n FROM')}",
}


def final_state(client, operation):
    eventually(lambda: client.status(operation).operationState != State.RUNNING_STATE)
    return client.status(operation).operationState


def test_a_long_poll_ends(start):
    client = connect(start("--hiveconf", "hive.server2.long.polling.timeout=300ms"))
    operation = client.execute(ENDLESS, runAsync=True)
    started = time.monotonic()
    assert client.status(operation).operationState == State.RUNNING_STATE
    assert time.monotonic() - started >= 0.3


@pytest.mark.parametrize("sql", NEVER_ENDING.values(), ids=NEVER_ENDING)
def test_a_cancel_stops_the_work(start, sql):
    server = start()
    client = connect(server)
    operation = client.execute(sql, runAsync=True)
    eventually(server.is_busy)
    Connection(server.port).call("CancelOperation", operation)
    assert final_state(client, operation) == State.CANCELED_STATE
    eventually(lambda: not server.is_busy())
    assert client.query("SHOW TABLES") == []


def test_a_cancel_in_the_middle_of_a_result_is_an_error_and_not_its_end(start):
    client = connect(start("--conf", "firesteel.results.bufferSize=100k"))
    operation = client.execute("SELECT id FROM range(1000000000000)")
    client.call("CancelOperation", operation)
    with pytest.raises(Refused, match="QUERY_CANCELLED"):
        client.fetch_all(operation, 10_000)


@pytest.mark.parametrize(
    ("flags", "setting", "options"),
    [
        ([], {}, {"queryTimeout": 1}),
        ([], {TIMEOUT: "1"}, {"queryTimeout": 1000}),
        ([], {}, {"confOverlay": {TIMEOUT: "1"}}),
        (["--conf", f"{TIMEOUT}=1s"], {}, {}),
    ],
    ids=["request", "session", "overlay", "server"],
)
def test_the_shortest_timeout_stops_the_work(start, flags, setting, options):
    server = start(*flags)
    client = connect(server, configuration=setting)
    assert final_state(client, client.execute(ENDLESS, runAsync=True, **options)) == State.TIMEDOUT_STATE
    eventually(lambda: not server.is_busy())


def test_a_timeout_fails_a_waiting_call_but_not_a_slow_reader(start):
    client = connect(start("--conf", f"{TIMEOUT}=1", "--conf", "firesteel.results.bufferSize=100k"))
    unread = client.execute("SELECT id FROM range(100000)")
    with pytest.raises(Refused, match="QUERY_TIMEOUT"):
        client.execute(ENDLESS)
    assert len(client.fetch_all(unread, 10_000)) == 100_000


@pytest.mark.parametrize(("run_async", "close_session"), [(False, True), (True, True), (False, False)])
def test_a_client_that_leaves_stops_its_work(start, run_async, close_session):
    server = start("--hiveconf", f"hive.server2.close.session.on.disconnect={close_session}")
    client = connect(server)
    client.stub.send_ExecuteStatement(T.TExecuteStatementReq(client.session, ENDLESS, runAsync=run_async))
    eventually(server.is_busy)
    client.vanish()
    eventually(lambda: not server.is_busy())
    assert is_open(server, client.session) != close_session


def test_a_panic_fails_one_statement(start, tmp_path):
    library = tmp_path / "panic.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("panic.c")], check=True)
    server = start("--master", "local[1]", LD_PRELOAD=library)
    client, bystander = connect(server), connect(server)
    running = bystander.execute("SELECT id FROM range(1000000000000)")
    client.query("CREATE TABLE t (n INT) USING parquet")
    with pytest.raises(Refused, match="INTERNAL_ERROR"):
        client.query("INSERT INTO t VALUES (1)")
    assert "panicked" in server.log()
    client.query("INSERT INTO t VALUES (2)")
    assert client.query("SELECT n FROM t") == [(2,)]
    assert bystander.fetch(running, 2) == [(0,), (1,)]
