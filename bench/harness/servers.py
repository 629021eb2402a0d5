"""Starts Firesteel and the real Spark Thrift Server on 127.0.0.1, in UTC, and measures them through Linux's /proc."""

import importlib.util
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .client import Session
from .data import DATA

REPOSITORY = Path(__file__).resolve().parents[2]
START_TIMEOUT_SECONDS = 300


@dataclass
class Server:
    name: str
    port: int
    process: subprocess.Popen[bytes]
    folder: Path
    """Its working folder. The log is `server.log` there, and managed tables are under `spark-warehouse`."""
    started_at: float
    """By `time.perf_counter`."""

    def connect(self, user: str = "bench") -> Session:
        return Session(self.port, user)

    def cpu_seconds(self) -> float:
        """User and system time so far."""
        user, system = self._proc("stat").rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def peak_rss(self) -> int:
        """In bytes, since the start."""
        return self._status("VmHWM") * 1024

    def rss(self) -> int:
        return self._status("VmRSS") * 1024

    def threads(self) -> int:
        return self._status("Threads")

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def _status(self, name: str) -> int:
        return int(self._proc("status").partition(f"\n{name}:")[2].split()[0])

    def _proc(self, name: str) -> str:
        return Path(f"/proc/{self.process.pid}/{name}").read_text()


@cache
def release_binary() -> Path:
    """FIRESTEEL_BIN, or else a fresh release build."""
    if given := os.environ.get("FIRESTEEL_BIN"):
        return Path(given).resolve()
    command = ["cargo", "build", "--release", "--workspace", "--message-format=json-render-diagnostics"]
    output = subprocess.run(command, cwd=REPOSITORY, check=True, stdout=subprocess.PIPE).stdout
    return next(Path(path) for line in output.splitlines() if (path := json.loads(line).get("executable")))


def firesteel(folder: Path, *flags: str) -> AbstractContextManager[Server]:
    """Statements may name files under `folder`'s parent and the generated data."""
    allowed = f"firesteel.files.allowed={DATA.resolve()},{folder.resolve().parent}"
    return _run("Firesteel", [str(release_binary()), "serve", "--conf", allowed, *flags], folder, {})


def spark(folder: Path, *flags: str) -> AbstractContextManager[Server]:
    """Spark from the pyspark package, with an 8 GB driver unless `flags` say otherwise. It needs Java 17."""
    home = spark_home()
    command = [
        *(str(home / "bin/spark-submit"), "--class", "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2"),
        *("--master", "local[*]", "--driver-memory", "8g", "--conf", "spark.ui.enabled=false"),
        *(*flags, "spark-internal"),
    ]
    return _run("Spark", command, folder, {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1"})


def spark_home() -> Path:
    package = importlib.util.find_spec("pyspark")
    if package is None or package.origin is None:
        sys.exit("Spark is not installed. Run: pip install -r bench/requirements.txt")
    return Path(package.origin).parent


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def _run(name: str, command: Sequence[str], folder: Path, variables: Mapping[str, str]) -> Iterator[Server]:
    port = free_port()
    folder.mkdir(parents=True, exist_ok=True)
    address = [
        "--hiveconf",
        "hive.server2.thrift.bind.host=127.0.0.1",
        "--hiveconf",
        f"hive.server2.thrift.port={port}",
    ]
    # The user's own Spark configuration must not reach either server.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("SPARK_", "HIVE_", "HADOOP_"))}
    environment = {**inherited, **variables, "TZ": "UTC"}
    with (folder / "server.log").open("wb") as log:
        started_at = time.perf_counter()
        process = subprocess.Popen([*command, *address], cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        server = Server(name, port, process, folder, started_at)
        _wait_until_listening(server)
        yield server
    finally:
        process.kill()
        process.wait()


def _wait_until_listening(server: Server) -> None:
    while server.process.poll() is None and (waited := time.perf_counter() - server.started_at) < START_TIMEOUT_SECONDS:
        try:
            return socket.create_connection(("127.0.0.1", server.port)).close()
        except ConnectionRefusedError:
            time.sleep(waited / 100)
    raise RuntimeError(f"{server.name} did not start:\n{(server.folder / 'server.log').read_text()[-2000:]}")
