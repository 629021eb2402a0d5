"""Clients that send garbage, vanish, stall, idle or crowd in. None may harm another, or leave anything behind."""

import contextlib
import random
import socket
import struct
import time

import pytest
from thrift.Thrift import TApplicationException

from process import ENDLESS, eventually
from rpc import NEXT, Connection, Refused, T, connect, is_open, sasl_step

HANDSHAKE = sasl_step(1, b"PLAIN") + sasl_step(2, b"\0tester\0secret")
CALL = b"\x80\x01\x00\x01\0\0\0\x07GetInfo\0\0\0\0"
WIDE = "SELECT id, repeat('x', 100) || id FROM range(1000000000000)"

GARBAGE = {
    "http": b"POST /cliservice HTTP/1.1\r\n\r\n",
    "noise": b"\x80" + random.Random(1).randbytes(2000),
    "huge handshake": b"\x01\x7f\xff\xff\xff",
    "huge frame": HANDSHAKE + b"\x7f\xff\xff\xff",
    "noise in a frame": HANDSHAKE + struct.pack(">I", 8) + b"nonsense",
    "huge method name": b"\x80\x01\x00\x01\x7f\xff\xff\xff",
    "negative length": CALL + b"\x0b\0\x01\xff\xff\xff\xff",
    "huge list": CALL + b"\x0f\0\x01\x0c\x7f\xff\xff\xff",
    "deep nesting": CALL + b"\x0c\0\x01" * 1000,
    "unknown type": CALL + b"\x63\0\x01",
}


def read_until_closed(raw):
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while more := raw.recv(1 << 20):
            received += more
    return received


def open_socket(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=20)


@pytest.mark.parametrize("garbage", GARBAGE.values(), ids=GARBAGE)
def test_garbage_closes_that_connection_only(server, client, garbage):
    with open_socket(server) as raw:
        raw.sendall(garbage)
        assert read_until_closed(raw) in (b"", sasl_step(5, b""))
    assert client.query("SELECT 1") == [(1,)]


def test_an_unknown_mechanism_is_named(server):
    with open_socket(server) as raw:
        raw.sendall(sasl_step(1, b"GSSAPI") + sasl_step(2, b"token"))
        assert b"Unsupported mechanism type GSSAPI" in read_until_closed(raw)


@pytest.mark.parametrize("user", ["tester", None])
def test_the_size_of_a_message_is_limited(start, user):
    server = start("--hiveconf", "hive.server2.thrift.max.message.size=100k")
    client = Connection(server.port, user).open()
    assert client.query(f"SELECT length('{'x' * 90_000}')") == [(90_000,)]
    with pytest.raises(Exception, match=r"TSocket read 0 bytes|unexpected exception"):
        client.query(f"SELECT length('{'x' * 110_000}')")
    eventually(lambda: "over the limit of 102400 bytes" in server.log())


def test_clients_that_vanish_mid_fetch_leak_nothing(start):
    server = start("--conf", "firesteel.results.bufferSize=4m")
    descriptors = server.process.num_fds()

    def come_and_go(times):
        for _ in range(times):
            client = connect(server)
            client.stub.send_FetchResults(T.TFetchResultsReq(client.execute(WIDE), NEXT, 20_000))
            client.vanish()
        eventually(lambda: server.process.num_fds() <= descriptors + 3 and not server.is_busy())
        return server.process.memory_info().rss

    # Thirty results that were kept would be over 120 MB.
    settled = come_and_go(5)
    assert come_and_go(30) - settled < 60e6


def test_a_stalled_client_holds_bounded_memory_and_can_go_on(start):
    server = start()
    client = connect(server)
    operation = client.execute(WIDE)
    assert len(client.fetch(operation)) == 1000
    eventually(lambda: not server.is_busy())
    assert server.process.memory_info().rss < 256e6
    assert connect(server).query("SELECT 1") == [(1,)]
    assert len(client.fetch(operation, 100_000)) == 100_000


def test_clients_that_stop_reading_or_never_speak_are_dropped(start):
    server = start("--conf", "firesteel.server.socketTimeout=500ms")
    with open_socket(server) as silent:
        assert read_until_closed(silent) == b""
    client = connect(server)
    client.stub.send_FetchResults(T.TFetchResultsReq(client.execute(WIDE), NEXT, 250_000))
    eventually(lambda: not is_open(server, client.session))


def test_a_session_lives_while_any_of_its_connections_does(server):
    first, second = connect(server), Connection(server.port)
    second.session = first.session
    first.query("SET greeting = hello")
    operation = second.execute("SELECT '${greeting}'")
    first.vanish()
    time.sleep(0.2)
    assert second.fetch(operation) == [("hello",)]
    second.vanish()
    eventually(lambda: not is_open(server, first.session))


def test_sessions_can_outlive_their_connections(start):
    server = start("--hiveconf", "hive.server2.close.session.on.disconnect=false")
    client = connect(server)
    client.vanish()
    time.sleep(0.2)
    assert is_open(server, client.session)


def test_idle_operations_and_then_sessions_expire(start):
    timeouts = "session.check.interval=50ms", "idle.operation.timeout=1s", "idle.session.timeout=500ms"
    server = start(*(f"--hiveconf=hive.server2.{timeout}" for timeout in timeouts))
    idle, working = connect(server), connect(server)
    finished, running = idle.execute("SELECT 1"), working.execute(ENDLESS, runAsync=True)
    eventually(lambda: "Session" in server.log())
    assert server.log().index("Operation") < server.log().index("Session")
    with pytest.raises(Refused, match="Invalid OperationHandle"):
        idle.status(finished)
    assert not is_open(server, idle.session)
    working.call("CancelOperation", running)


def test_connections_are_limited(start):
    server = start("--hiveconf", "hive.server2.thrift.max.worker.threads=2")
    first, second = connect(server), connect(server)
    with pytest.raises(TApplicationException, match=r"max.worker.threads=2"):
        connect(server)
    first.vanish()
    time.sleep(0.2)
    assert connect(server).query("SELECT 1") == second.query("SELECT 1")


def test_sessions_are_limited_by_user_and_by_address(start):
    limits = "user=1", "ipaddress=2"
    server = start(*(f"--hiveconf=hive.server2.limit.connections.per.{limit}" for limit in limits))
    ann = Connection(server.port, "ann").open()
    with pytest.raises(Refused, match=r"ann at 127.0.0.1 has reached .*per.user=1"):
        Connection(server.port, "ann").open()
    bob = Connection(server.port, "bob").open()
    with pytest.raises(Refused, match=r"per.ipaddress=2"):
        Connection(server.port, "cy").open()
    ann.call("CloseSession", ann.session)
    assert Connection(server.port, "cy").open().query("SELECT 1") == bob.query("SELECT 1")
