"""TPC-H and TPC-DS tables, made by tpcgen-cli and kept between runs."""

import os
import subprocess
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from .client import Session

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
DATA = Path(os.environ.get("FIRESTEEL_BENCH_DATA") or _CACHE / "firesteel/data")


def generate(benchmark: Literal["tpch", "tpcds"], scale: float, tables: Sequence[str] = ()) -> Path:
    """A folder with one `TABLE.parquet` for each of `tables`, or for every table."""
    folder = DATA / "-".join([benchmark, f"{scale:g}", *tables])
    if not folder.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        tool = Path(sysconfig.get_path("scripts")) / "tpcgen-cli"
        chosen = [f"--tables={','.join(tables)}"] if tables else []
        with tempfile.TemporaryDirectory(dir=DATA) as staging:
            output = Path(staging) / "tables"
            command = [str(tool), benchmark, "parquet", f"--scale-factor={scale:g}", f"--output-dir={output}", *chosen]
            subprocess.run(command, check=True)
            output.rename(folder)
    return folder.resolve()


def add_tables(session: Session, database: str, folder: Path) -> None:
    """Makes an external table of each Parquet file in `folder`, and leaves the session in their database."""
    session.query(f"CREATE DATABASE IF NOT EXISTS {database}")
    session.query(f"USE {database}")
    for file in sorted(folder.glob("*.parquet")):
        location = str(file).replace("\\", "\\\\").replace("'", "\\'")
        session.query(f"CREATE TABLE IF NOT EXISTS `{file.stem}` USING parquet LOCATION '{location}'")
