"""Replays the recorded answers of Spark. Fails on a crash, on wrong rows that are not excused, or below a floor."""

import argparse
import importlib.util
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path
from types import ModuleType

from harness import firesteel

EXPECTED = Path(__file__).with_suffix(".toml")

# A file under conformance/, and a line of it.
Place = tuple[str, int]


def load_replayer(tools: Path) -> ModuleType:
    """The module that came with the answers. It has the name of this file, so `import` would not find it."""
    sys.path.append(str(tools))
    spec = importlib.util.spec_from_file_location("replayer", tools / "conformance.py")
    if spec is None or spec.loader is None:
        sys.exit(f"{tools} has no conformance.py.")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def replay(replayer: ModuleType, port: int, root: Path, folder: str, excused: set[Place]) -> Counter[str]:
    """How many cases have each outcome. An excused case may differ from run to run, so it counts as neither."""
    counts: Counter[str] = Counter()
    for path, cases in replayer.load([root / folder]).items():
        file = Path(path).relative_to(root).as_posix()
        lines = {id(case): line for line, case in enumerate(cases, start=1)}
        for case, got, outcome in replayer.replay(port, cases):
            line = lines[id(case)]
            if (file, line) in excused and outcome in ("ok", "WRONG"):
                outcome = "excused"
            counts[outcome] += 1
            if outcome not in ("ok", "excused"):
                print(f"{outcome} {file}:{line}: {' '.join(case['sql'].split())[:100]}")
            if outcome in ("WRONG", "CRASH"):
                print(f"  Spark:     {case.get('error') or case.get('rows')!s:.400}\n  Firesteel: {got!s:.400}")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds conformance/ and tools/")
    shared = parser.parse_args().shared.resolve()
    replayer = load_replayer(shared / "tools")
    expected = tomllib.loads(EXPECTED.read_text())
    excused = {(entry["file"], line) for entry in expected["excused"] for line in entry["lines"]}
    passed = True
    with (
        tempfile.TemporaryDirectory(prefix="firesteel-conformance-") as scratch,
        firesteel(Path(scratch, "server")) as server,
    ):
        for folder, floor in expected["floors"].items():
            counts = replay(replayer, server.port, shared / "conformance", folder, excused)
            print(f"{folder}: {counts.total()} cases,", *(f"{name}={count}" for name, count in counts.most_common()))
            if counts["ok"] < floor or counts["WRONG"] or counts["CRASH"]:
                print(f"{folder} FAILED: {EXPECTED.name} asks for ok={floor} or more, and no WRONG or CRASH.")
                passed = False
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
