"""The start and stop scripts."""

import pytest

from process import ANY_PORT, BINARY, REPOSITORY, port_in, run
from rpc import Connection

NAMES = ["first", "second one"]


@pytest.fixture
def script(tmp_path):
    def run_script(verb, *flags):
        folders = {"SPARK_LOG_DIR": tmp_path / "logs", "SPARK_PID_DIR": tmp_path / "pids"}
        path = REPOSITORY / f"sbin/{verb}-thriftserver.sh"
        return run(path, *flags, folder=tmp_path, FIRESTEEL_BIN=BINARY, SPARK_IDENT_STRING="me", **folders)

    yield run_script
    for name in NAMES:
        run_script("stop", "--name", name)


def test_two_servers_run_side_by_side_on_one_warehouse(script, tmp_path):
    ports = [port_in(script("start", "--name", name, *ANY_PORT).stdout) for name in NAMES]
    first, second = (Connection(port).open() for port in ports)
    first.query("CREATE TABLE t USING parquet AS SELECT 1 AS n")
    assert second.query("SELECT n FROM t") == [(1,)]

    again = script("start", "--name=first", *ANY_PORT)
    assert (again.returncode, "Stop it first" in again.stderr) == (1, True)
    assert "firesteel-me-first is. To stop it, pass its --name." in script("stop").stdout

    assert script("stop", "--name", "first").returncode == 0
    assert "Stopped" in (tmp_path / "logs/firesteel-me-first.out").read_text()
    assert [path.name for path in (tmp_path / "pids").iterdir()] == ["firesteel-me-second_one.pid"]
    assert second.query("SELECT n FROM t") == [(1,)]


def test_a_failed_start_shows_why_and_keeps_the_last_log(script, tmp_path):
    for mode in ("cluster", "other"):
        result = script("start", "--name", "first", "--deploy-mode", mode, *ANY_PORT)
        assert (result.returncode, f"'{mode}'" in result.stderr) == (1, True)
    assert "'cluster'" in (tmp_path / "logs/firesteel-me-first.out.1").read_text()
    assert list((tmp_path / "pids").iterdir()) == []
