"""Spark reads what Firesteel writes, and Firesteel reads what Spark writes."""

import pytest

pytestmark = pytest.mark.slow

EVERY_TYPE = {
    "flag": "id % 3 = 0",
    "tiny": "CAST(id % 256 - 128 AS TINYINT)",
    "small": "CAST(id DIV 40 * 800 - 30000 AS SMALLINT)",
    "falling": "CAST(2147483647 - id * id AS INT)",
    "big": "IF(id < 2, -9223372036854775808 + id, xxhash64(id))",
    "repeated": "id DIV 5 * 1000003 % 70001",
    "f": "IF(id = 5, CAST('NaN' AS FLOAT), CAST(id / 8 AS FLOAT))",
    "d": "CAST(id AS DOUBLE) * -1e100",
    "d1": "CAST(id % 10 AS DECIMAL(1, 0))",
    "d9": "CAST(id - 1500.25 AS DECIMAL(9, 2))",
    "d18": "CAST(id * 1000000.0001 AS DECIMAL(18, 4))",
    "d38": "CAST(CAST(xxhash64(id) AS DECIMAL(20, 0)) * 1000.0000000001 AS DECIMAL(38, 10))",
    "word": "element_at(array('', 'flint', '火打石', 'longer than twelve bytes'), CAST(id % 4 + 1 AS INT))",
    "text": "concat(repeat('é', CAST(id % 90 AS INT)), id)",
    "bytes": "unhex(hex(id * 255))",
    "day": "date_add(DATE '0001-01-01', CAST(id * 1000 AS INT))",
    "instant": "timestamp_micros((id - 500) * 123456789012345)",
    "clock": "CAST(timestamp_micros((id - 500) * 1234567890123) AS TIMESTAMP_NTZ)",
    "months": "make_ym_interval(0, CAST(id - 9 AS INT))",
    "span": "make_dt_interval(0, 0, 0, id - 0.5)",
    "list": "slice(array(id, NULL, -id), 1, CAST(id % 4 AS INT))",
    "lookup": "map('k', array(CAST(id AS STRING)), CAST(id AS STRING), NULL)",
    "record": "named_struct('Day', DATE '1000-03-01', 'in', IF(id % 2 = 0, named_struct('n', id), NULL))",
}
# Every column is NULL in some rows, and in a whole run of them.
ROWS = "SELECT id, {} FROM range(0, 2500, 1, 1)".format(
    ", ".join(
        f"IF(id % {7 + index} = 6 OR id DIV 100 = 20, NULL, {value}) AS `{name}`"
        for index, (name, value) in enumerate(EVERY_TYPE.items())
    )
)
FILTERS = [
    "id = 1234",
    "word = '火打石' AND tiny < 0",
    "text >= 'éé' AND d9 BETWEEN -1 AND 1",
    "f > 1e30",
    "day < DATE '0100-01-01' OR d38 IS NULL",
    "instant < TIMESTAMP '1970-01-02 00:00:00' AND NOT flag",
    "falling > 2147483000",
]


def rows(session, source):
    # NaN does not equal itself, but its text does.
    return [repr(row) for row in session.query(f"SELECT * FROM {source} ORDER BY 1").rows]


def types(session, source):
    return [row[:2] for row in session.query(f"DESCRIBE QUERY SELECT * FROM {source}").rows]


def assert_same_files(ours, spark, source):
    assert types(ours, source) == types(spark, source)
    expected = rows(spark, source)
    assert expected and rows(ours, source) == expected


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("orc", []),
        ("parquet", []),
        ("parquet", ["spark.sql.parquet.writeLegacyFormat=true", "spark.sql.parquet.outputTimestampType=INT96"]),
    ],
)
def test_every_type_from_firesteel(ours, spark, tmp_path, kind, settings):
    for setting in settings:
        ours.query(f"SET {setting}")
    ours.query(f"CREATE TABLE t USING {kind} AS {ROWS}")
    path = f"{kind}.`{tmp_path}/ours/t`"
    assert types(spark, path) == types(ours, "t")
    assert rows(spark, path) == rows(ours, "t") == rows(ours, f"({ROWS})")
    for condition in FILTERS:
        expected = rows(ours, f"(SELECT id FROM ({ROWS}) WHERE {condition})")
        assert expected and rows(spark, f"(SELECT id FROM {path} WHERE {condition})") == expected, condition
        assert rows(ours, f"(SELECT id FROM t WHERE {condition})") == expected, condition


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("orc", []),
        ("parquet", []),
        (
            "parquet",
            ["spark.sql.parquet.writeLegacyFormat=true", "spark.sql.parquet.outputTimestampType=TIMESTAMP_MILLIS"],
        ),
        ("parquet", ["parquet.writer.version=v2", "parquet.page.row.count.limit=300"]),
        (
            "parquet",
            ["spark.sql.parquet.datetimeRebaseModeInWrite=LEGACY", "spark.sql.parquet.int96RebaseModeInWrite=LEGACY"],
        ),
    ],
)
def test_every_type_from_spark(ours, spark, tmp_path, kind, settings):
    for setting in settings:
        spark.query(f"SET {setting}")
    spark.query(f"CREATE TABLE t USING {kind} AS {ROWS}")
    path = f"{kind}.`{tmp_path}/spark/t`"
    assert_same_files(ours, spark, path)
    assert_same_files(ours, spark, f"(SELECT * FROM {path} WHERE {' OR '.join(FILTERS[:3])})")


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Kolkata"])
def test_old_calendar_in_the_writers_zone(ours, spark, tmp_path, zone):
    spark.query(f"SET TIME ZONE '{zone}'")
    spark.query("SET spark.sql.parquet.int96RebaseModeInWrite=LEGACY")
    spark.query(
        "CREATE TABLE t USING parquet AS SELECT make_timestamp(year, 3, 1, 0, 0, 0.5) AS t"
        " FROM VALUES (1), (300), (1500), (1582), (1583), (1880), (1899), (1901) AS v(year)"
    )
    assert_same_files(ours, spark, f"(SELECT unix_micros(t) AS micros FROM parquet.`{tmp_path}/spark/t`)")


@pytest.mark.parametrize(
    ("kind", "codec"),
    [("parquet", codec) for codec in ("none", "gzip", "lz4", "lz4_raw", "zstd")]
    + [("orc", codec) for codec in ("none", "snappy", "zlib", "lz4")],
)
def test_compression(ours, spark, tmp_path, kind, codec):
    clauses = (
        f"USING {kind} OPTIONS (compression '{codec}') AS SELECT id, md5(string(id)) AS s FROM range(0, 20000, 1, 1)"
    )
    ours.query(f"CREATE TABLE t {clauses}")
    spark.query(f"CREATE TABLE t {clauses}")
    total = "SELECT count(*), sum(hash(*)) FROM {}".format
    expected = ours.query(total("t")).rows
    assert spark.query(total(f"{kind}.`{tmp_path}/ours/t`")).rows == expected
    assert ours.query(total(f"{kind}.`{tmp_path}/spark/t`")).rows == expected
    (our_file,), (their_file,) = (list((tmp_path / side / "t").glob("part-*")) for side in ("ours", "spark"))
    assert our_file.suffixes == [suffix.replace("lz4hadoop", "lz4raw") for suffix in their_file.suffixes]


def test_variants(ours, spark, tmp_path):
    values = (
        """SELECT id, parse_json(IF(id = 0, NULL, '{"a":' || id || ',"b":[true,"x"]}')) AS v FROM range(0, 3, 1, 1)"""
    )
    for side, session in [("ours", ours), ("spark", spark)]:
        session.query(f"CREATE TABLE t USING parquet AS {values}")
        assert_same_files(ours, spark, f"(SELECT id, to_json(v) AS j FROM parquet.`{tmp_path}/{side}/t`)")


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_declared_columns_differ_from_the_files(ours, spark, tmp_path, kind):
    spark.query(f"CREATE TABLE t USING {kind} AS SELECT 1 AS Id, 1.5 AS Price, named_struct('X', 1, 'y', 'b') AS S")
    columns = "(s STRUCT<Y: STRING, added: INT, x: BIGINT>, ID BIGINT, added DATE, price DECIMAL(20, 3))"
    for session in (ours, spark):
        session.query(f"CREATE TABLE declared {columns} USING {kind} LOCATION '{tmp_path}/spark/t'")
    assert_same_files(ours, spark, "declared")


def test_orc_columns_without_names(ours, spark, tmp_path):
    spark.query("CREATE TABLE t USING orc AS SELECT 1 AS _col0, 'flint' AS _col1")
    ours.query(f"CREATE TABLE named (id INT, item STRING, added INT) USING orc LOCATION '{tmp_path}/spark/t'")
    assert ours.query("SELECT item, added, id FROM named WHERE item > 'a'").rows == [("flint", None, 1)]


def test_partition_folders_and_their_types(ours, spark, tmp_path):
    clauses = """USING parquet PARTITIONED BY (word, n, big, ratio, day, at) AS SELECT * FROM VALUES
        (1, 'a/b=c%', 1, 1L, 0.5, DATE '2024-01-02', TIMESTAMP '2024-01-02 03:04:05'),
        (2, 'in store', -2, 3000000000L, 2, NULL, TIMESTAMP '2024-01-02 00:00:00'),
        (3, '', NULL, 0L, NULL, DATE '1999-12-31', NULL) AS v(id, word, n, big, ratio, day, at)"""
    folders = []
    for side, session in [("ours", ours), ("spark", spark)]:
        session.query(f"CREATE TABLE t {clauses}")
        assert_same_files(ours, spark, f"parquet.`{tmp_path}/{side}/t`")
        table = tmp_path / side / "t"
        folders.append({file.parent.relative_to(table) for file in table.rglob("part-*")})
    assert folders[0] == folders[1]


def test_spark_finds_each_row_in_its_bucket(ours, spark, tmp_path):
    table = "CREATE TABLE t (id BIGINT, word STRING) USING parquet CLUSTERED BY (word) SORTED BY (id) INTO 7 BUCKETS"
    ours.query(table)
    ours.query("INSERT INTO t SELECT 99 - id, nullif('w' || id % 20, 'w0') FROM range(100)")
    assert len(list((tmp_path / "ours/t").glob("part-*"))) <= 7
    spark.query(f"{table} LOCATION '{tmp_path}/ours/t'")
    found = spark.query("SELECT input_file_name(), pmod(hash(word), 7), id FROM t").rows
    assert len(found) == 100 and all(f"_{bucket:05}." in file for file, bucket, _ in found)
    for bucket in range(7):
        ids = [id for _, its_bucket, id in found if its_bucket == bucket]
        assert ids == sorted(ids)
