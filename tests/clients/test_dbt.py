"""A dbt-spark project: seed, view, table, tests and docs."""

import json
import shutil
import sysconfig
from pathlib import Path

from process import run
from rpc import connect

DBT = Path(sysconfig.get_path("scripts")) / "dbt"


def test_build_twice_and_document(start, tmp_path):
    server = start()
    project = shutil.copytree(Path(__file__).with_name("dbt"), tmp_path / "project")

    def dbt(*arguments):
        result = run(DBT, *arguments, folder=project, timeout=300, FIRESTEEL_PORT=server.port, DO_NOT_TRACK=1)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    # The second build finds the relations of the first, and replaces them.
    for _ in range(2):
        assert "PASS=7 WARN=0 ERROR=0" in dbt("build")
    assert connect(server).query("SELECT * FROM analytics.revenue ORDER BY item") == [
        ("flint", 2, "4.50", "2024-01-03"),
        ("steel, hardened", 1, "20.00", "2024-01-02"),
    ]

    dbt("docs", "generate")
    nodes = json.loads((project / "target/catalog.json").read_text())["nodes"]
    assert nodes["model.shop.paid_orders"]["metadata"]["type"] == "view"
    columns = {name: column["type"] for name, column in nodes["model.shop.revenue"]["columns"].items()}
    assert columns == {"item": "string", "orders": "long", "total": "decimal(19,2)", "last_day": "date"}
