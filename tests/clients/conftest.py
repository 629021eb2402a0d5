"""FIRESTEEL_BIN names the binary under test. `tests/run` sets it, and installs the clients."""

import pytest

from process import ANY_PORT, Server
from rpc import connect


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A server with default settings and a table `shop.orders`, for tests that leave both as they are."""
    shared = Server(tmp_path_factory.mktemp("shared"), *ANY_PORT)
    try:
        client = connect(shared)
        client.query("CREATE DATABASE shop")
        client.query(
            "CREATE TABLE shop.orders (id INT COMMENT 'the key', item STRING, price DECIMAL(9, 2), day DATE)"
            " USING parquet COMMENT 'what was sold'"
        )
        client.query(
            "INSERT INTO shop.orders VALUES"
            " (1, 'flint', 1.5, DATE '2024-01-02'), (2, '火打石', 20, DATE '2024-02-29'), (3, NULL, NULL, NULL)"
        )
        client.query("CREATE VIEW shop.cheap_orders AS SELECT id FROM shop.orders WHERE price < 10")
        client.vanish()
        yield shared
    finally:
        shared.kill()


@pytest.fixture
def client(server):
    connection = connect(server)
    yield connection
    connection.vanish()


@pytest.fixture
def start(tmp_path):
    """Starts servers of the test's own, on free ports unless it says `any_port=False`."""
    started = []

    def start_one(*flags, any_port=True, **variables):
        started.append(Server(tmp_path, *(ANY_PORT if any_port else ()), *flags, **variables))
        return started[-1]

    yield start_one
    for server in started:
        server.kill()
