"""Beeline and Hive JDBC 2.3, as Spark ships them, and Hive JDBC 4 and Kyuubi's driver from Maven Central."""

import importlib.util
import os
from pathlib import Path

import pytest

from process import ENDLESS, run
from rpc import connect

SPARK = Path(importlib.util.find_spec("pyspark").origin).parent
DRIVERS = {
    "hive 2.3": SPARK / "jars/*",
    "hive 4": os.environ["HIVE_JDBC_4_JAR"],
    "kyuubi": os.environ["KYUUBI_JDBC_JAR"],
}

# The first makes a short-lived JVM start sooner. Arrow needs the second.
JAVA = "java", "-XX:TieredStopAtLevel=1", "--add-opens=java.base/java.nio=ALL-UNNAMED"

TOUR = """\
product: Spark SQL 4.1.4
tables: [[cheap_orders, VIEW], [orders, TABLE]]
columns: [[id, INT], [item, STRING], [price, DECIMAL(9,2)], [day, DATE]]
keys: []
rows: [[2, 火打石, 20.00, 2024-02-29], [3, null, null, null]]
values: [[1.1, 2024-01-02 03:04:05.12, 1-2, {1:"a"}, null]]
types: [[true, 1, 2, 3, 1.0E300, 999999999999999999999999999999.5, 1969-12-31 23:59:59.999999, \
2024-01-02 03:04:05.0, 1969-12-31, -1 02:03:04.500000000, 1 years 2 months, ["a",null], {"n":1}, [1], a, \
longlonglonglong], [null, null, null, null, null, null, null, null, null, null, null, null, null, null, null, null]]
padded: [[a  , b, 00ff]]
none: []
streamed: 2500
wide: 100
error: 42P01
cancel: 01000
timeout: timed out
"""


@pytest.fixture(scope="module")
def classes(server, tmp_path_factory):
    client = connect(server)
    client.query("CREATE DATABASE store")
    client.query("CREATE TABLE store.labels (c CHAR(3), v VARCHAR(3), b BINARY) USING parquet")
    client.query("INSERT INTO store.labels VALUES ('a', 'b', X'00ff')")
    folder = tmp_path_factory.mktemp("classes")
    result = run(
        "javac", "-J-XX:TieredStopAtLevel=1", "-d", ".", Path(__file__).with_name("JdbcTour.java"), folder=folder
    )
    assert result.returncode == 0, result.stderr
    yield folder
    client.query("DROP DATABASE store CASCADE")
    client.vanish()


@pytest.mark.parametrize(
    ("driver", "options"),
    [
        ("hive 2.3", ""),
        ("hive 4", ""),
        ("hive 4", ";auth=noSasl"),
        ("kyuubi", ""),
        ("kyuubi", "?kyuubi.operation.result.format=arrow"),
    ],
)
def test_jdbc(server, classes, tmp_path, driver, options):
    java = *JAVA, "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", "-cp", f"{classes}:{DRIVERS[driver]}"
    result = run(*java, "JdbcTour", server.url + options, ENDLESS, folder=tmp_path)
    assert result.stdout == TOUR, result.stderr


def test_beeline(server, tmp_path):
    script = "SELECT id, price FROM shop.orders WHERE id = ${wanted};\n!tables orders\nSET;\nSELECT 1 / 0;\n"
    (tmp_path / "script.sql").write_text(script)
    flags = "-u", server.url, "-n", "tester", "--hivevar", "wanted=1", "--outputformat=csv2", "-f", "script.sql"
    options = "-Duser.home=. -XX:TieredStopAtLevel=1"
    result = run(SPARK / "bin/beeline", *flags, folder=tmp_path, SPARK_HOME=SPARK, JAVA_TOOL_OPTIONS=options)
    assert "Connected to: Spark SQL (version 4.1.4)" in result.stderr
    assert "id,price\n1,1.50\n" in result.stdout
    assert ",shop,orders,TABLE,what was sold," in result.stdout
    assert "\nwanted,1\n" in result.stdout
    assert "[DIVIDE_BY_ZERO]" in result.stderr
    assert result.returncode != 0
