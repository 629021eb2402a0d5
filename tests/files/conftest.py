"""One Firesteel and one real Spark for all tests of files. FIRESTEEL_BIN names the binary under test.

SPARK_PORT names a Spark Thrift Server that already runs on this machine, in UTC. Without it, one is started.
"""

import os
from uuid import uuid4

import pytest

import harness


@pytest.fixture(scope="session")
def firesteel_server(tmp_path_factory):
    with harness.firesteel(tmp_path_factory.mktemp("firesteel"), "--master", "local[4]") as server:
        yield server


@pytest.fixture(scope="session")
def spark_port(tmp_path_factory):
    if given := os.environ.get("SPARK_PORT"):
        yield int(given)
        return
    with harness.spark(tmp_path_factory.mktemp("spark"), "--driver-memory", "1g") as server:
        yield server.port


def in_new_database(port, folder):
    with harness.Session(port) as session:
        database = f"files_{uuid4().hex}"
        session.query(f"CREATE DATABASE {database} LOCATION '{folder}'")
        session.query(f"USE {database}")
        yield session
        session.query("USE default")
        session.query(f"DROP DATABASE {database} CASCADE")


@pytest.fixture
def ours(firesteel_server, tmp_path):
    """A session whose tables are under `tmp_path / "ours"`."""
    yield from in_new_database(firesteel_server.port, tmp_path / "ours")


@pytest.fixture
def spark(spark_port, tmp_path):
    """A session whose tables are under `tmp_path / "spark"`."""
    yield from in_new_database(spark_port, tmp_path / "spark")
