"""Replays Spark's recorded answers, and fails if a score is worse than `conformance.toml` allows."""

import argparse
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from harness import firesteel

FLOORS = Path(__file__).with_suffix(".toml")


def score(shared: Path, port: int, cases: str) -> dict[str, int]:
    """How many cases have each outcome."""
    command = [sys.executable, str(shared / "tools/conformance.py"), "check", f"--port={port}"]
    replay = subprocess.run([*command, str(shared / "conformance" / cases)], stdout=subprocess.PIPE, text=True)
    summary = re.search(r"^answers .* all (\d+)/.*", replay.stdout, re.MULTILINE)
    if summary is None:
        sys.exit(f"The replay of {cases} broke off:\n{replay.stdout[-1000:]}")
    print(f"{cases}: {summary[0]}")
    return {"ok": int(summary[1])} | {
        name.lower(): int(count) for name, count in re.findall(r"(\w+)=(\d+)", summary[0])
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds conformance/ and tools/")
    shared = parser.parse_args().shared.resolve()
    passed = True
    with (
        tempfile.TemporaryDirectory(prefix="firesteel-conformance-") as scratch,
        firesteel(Path(scratch, "server")) as server,
    ):
        for cases, floor in tomllib.loads(FLOORS.read_text()).items():
            counts = score(shared, server.port, cases)
            if counts["ok"] < floor["min_ok"] or counts["wrong"] > floor["max_wrong"] or counts["crash"]:
                print(f"{cases} FAILED: {FLOORS.name} asks for {floor}, and no crash.")
                passed = False
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
