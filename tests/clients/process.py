"""Runs the binary as a user does, apart from the user's own Spark configuration."""

import os
import re
import subprocess
import time
from pathlib import Path

import psutil

BINARY = str(Path(os.environ["FIRESTEEL_BIN"]).resolve())
REPOSITORY = Path(__file__).resolve().parents[2]
ANY_PORT = ("--hiveconf", "hive.server2.thrift.port=0")
ENDLESS = "SELECT max(id % 7) FROM range(1000000000000000)"


def environment(**variables):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("SPARK_", "HIVE_"))}
    return {**inherited, "TZ": "UTC", **{key: str(value) for key, value in variables.items()}}


def run(*command, folder, stdin="", timeout=120, **variables):
    options = {"cwd": folder, "env": environment(**variables), "input": stdin, "timeout": timeout}
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def port_in(text):
    return int(re.search(r"jdbc:hive2://\S+:(\d+)/", text)[1])


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The condition did not come true in time."
        time.sleep(0.02)


class Server:
    def __init__(self, folder, *flags, **variables):
        self.folder = folder
        with (folder / "server.log").open("a") as log:
            options = {"cwd": folder, "env": environment(**variables), "stdout": subprocess.PIPE, "stderr": log}
            self.process = psutil.Popen([BINARY, "serve", *map(str, flags)], text=True, **options)
        self.greeting = self.process.stdout.readline()
        assert self.greeting, self.log()
        self.url, self.port = self.greeting.split()[-1], port_in(self.greeting)

    def log(self):
        return (self.folder / "server.log").read_text()

    def is_busy(self):
        return self.process.cpu_percent(interval=0.2) > 5

    def kill(self):
        if self.process.poll() is None:
            self.process.kill()
        self.process.wait()
        self.process.stdout.close()
