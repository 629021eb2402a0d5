"""Beeline and Hive JDBC 2.3, as Spark ships them, and Hive JDBC 4 from Maven Central."""

import importlib.util
import os
from pathlib import Path

import pytest

from process import ENDLESS, run

SPARK = Path(importlib.util.find_spec("pyspark").origin).parent
DRIVERS = {"2.3": SPARK / "jars/*", "4": os.environ["HIVE_JDBC_4_JAR"]}

TOUR = """\
product: Spark SQL 4.1.4
tables: [[cheap_orders, VIEW], [orders, TABLE]]
columns: [[id, INT], [item, STRING], [price, DECIMAL(9,2)], [day, DATE]]
keys: []
rows: [[2, 火打石, 20.00, 2024-02-29], [3, null, null, null]]
values: [[1.1, 2024-01-02 03:04:05.12, 1-2, {1:"a"}, null]]
streamed: 2500
wide: 100
error: 42P01
cancel: 01000
timeout: timed out
"""


@pytest.mark.parametrize(("version", "options"), [("2.3", ""), ("4", ""), ("4", ";auth=noSasl")])
def test_hive_jdbc(server, tmp_path, version, options):
    tour = Path(__file__).with_name("JdbcTour.java")
    java = "java", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-cp", DRIVERS[version]
    result = run(*java, tour, server.url + options, ENDLESS, folder=tmp_path)
    assert result.stdout == TOUR, result.stderr


def test_beeline(server, tmp_path):
    script = "SELECT id, price FROM shop.orders WHERE id = ${wanted};\n!tables orders\nSET;\nSELECT 1 / 0;\n"
    (tmp_path / "script.sql").write_text(script)
    flags = "-u", server.url, "-n", "tester", "--hivevar", "wanted=1", "--outputformat=csv2", "-f", "script.sql"
    result = run(SPARK / "bin/beeline", *flags, folder=tmp_path, SPARK_HOME=SPARK, JAVA_TOOL_OPTIONS="-Duser.home=.")
    assert "Connected to: Spark SQL (version 4.1.4)" in result.stderr
    assert "id,price\n1,1.50\n" in result.stdout
    assert ",shop,orders,TABLE,what was sold," in result.stdout
    assert "\nwanted,1\n" in result.stdout
    assert "[DIVIDE_BY_ZERO]" in result.stderr
    assert result.returncode != 0
