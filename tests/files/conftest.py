"""One Firesteel and one real Spark for all tests of files. FIRESTEEL_BIN names the binary under test."""

from uuid import uuid4

import pytest

import harness


@pytest.fixture(scope="session")
def firesteel_server(tmp_path_factory):
    with harness.firesteel(tmp_path_factory.mktemp("firesteel"), "--master", "local[4]") as server:
        yield server


@pytest.fixture(scope="session")
def spark_server(tmp_path_factory):
    with harness.spark(tmp_path_factory.mktemp("spark"), "--driver-memory", "1g") as server:
        yield server


def in_new_database(server, folder):
    with server.connect() as session:
        database = f"files_{uuid4().hex}"
        session.query(f"CREATE DATABASE {database} LOCATION '{folder}'")
        session.query(f"USE {database}")
        yield session
        session.query("USE default")
        session.query(f"DROP DATABASE {database} CASCADE")


@pytest.fixture
def ours(firesteel_server, tmp_path):
    """A session whose tables are under `tmp_path / "ours"`."""
    yield from in_new_database(firesteel_server, tmp_path / "ours")


@pytest.fixture
def spark(spark_server, tmp_path):
    """A session whose tables are under `tmp_path / "spark"`."""
    yield from in_new_database(spark_server, tmp_path / "spark")
