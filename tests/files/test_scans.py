"""Files as other writers make them: many pages and encodings, unusual types, and damage."""

import datetime
import decimal
import random

import pyarrow
import pyarrow.orc
import pyarrow.parquet
import pytest

from harness import SqlError

COUNT = 150_000


@pytest.fixture(scope="module")
def table():
    """Large enough to be read in several ranges, with a column whose dictionary overflows."""
    generator = random.Random(7)

    def column(value):
        return [None if generator.random() < 0.1 or row // 9000 == 3 else value(row) for row in range(COUNT)]

    return pyarrow.table(
        {
            "id": range(COUNT),
            "n": pyarrow.array(column(lambda _: generator.randrange(-50, 50)), pyarrow.int32()),
            "word": column(lambda _: generator.choice(["", "flint", "火打石", "longer than twelve bytes"])),
            "text": column(lambda row: f"{generator.getrandbits(128):x} é {row}"),
            "x": column(lambda row: float("nan") if row == 70_001 else row / 4),
            "price": column(lambda row: decimal.Decimal(row - 500) / 4),
            "list": column(lambda row: [row, None][: row % 3]),
        }
    )


FILTERS = {
    "id BETWEEN 59990 AND 60010": lambda row: 59990 <= row["id"] <= 60010,
    "n = 7 AND word = '火打石'": lambda row: row["n"] == 7 and row["word"] == "火打石",
    "n IS NULL AND word IS NULL AND id % 5 = 0": lambda row: row["n"] is row["word"] is None and row["id"] % 5 == 0,
    "n <> 0 AND 100 / n = 25 AND text LIKE 'a%'": lambda row: row["n"] == 4 and (row["text"] or "").startswith("a"),
    "coalesce(word, 'none') = 'none' AND n > 47": lambda row: row["word"] is None and (row["n"] or 0) > 47,
    "price BETWEEN -1 AND 1": lambda row: row["price"] is not None and abs(row["price"]) <= 1,
    "x > 1e9": lambda row: row["x"] != row["x"],
    "id IN (SELECT id * 14999 FROM range(20))": lambda row: row["id"] % 14999 == 0,
}


@pytest.mark.parametrize(
    "options",
    [
        {"row_group_size": 20_000, "data_page_size": 4096, "dictionary_pagesize_limit": 50_000},
        {"data_page_version": "2.0", "write_statistics": False},
        {
            "compression": "zstd",
            "use_dictionary": False,
            "column_encoding": {"n": "DELTA_BINARY_PACKED", "text": "DELTA_BYTE_ARRAY"},
        },
        {"stripe_size": 1 << 19},
    ],
    ids=["small pages", "version 2", "delta", "orc"],
)
def test_filters_leave_the_right_rows(ours, tmp_path, table, options):
    kind = "orc" if "stripe_size" in options else "parquet"
    getattr(pyarrow, kind).write_table(table, tmp_path / "file", **options)
    source, rows = f"{kind}.`{tmp_path}/file`", table.to_pylist()
    for condition, holds in FILTERS.items():
        found = ours.query(f"SELECT id, text, word, n, get(list, 0) FROM {source} WHERE {condition} ORDER BY id").rows
        expected = [
            (*map(row.get, ["id", "text", "word", "n"]), (row["list"] or [None])[0]) for row in rows if holds(row)
        ]
        assert expected and found == expected, condition
    totals = ours.query(f"SELECT count(*), count(text), sum(id) FROM {source}").rows
    assert totals == [(COUNT, COUNT - table["text"].null_count, sum(range(COUNT)))]


def test_types_that_spark_does_not_write(ours, tmp_path):
    columns = {
        "u8": pyarrow.array([255], pyarrow.uint8()),
        "u32": pyarrow.array([2**32 - 1], pyarrow.uint32()),
        "u64": pyarrow.array([2**64 - 1], pyarrow.uint64()),
        "nanos": pyarrow.array([-1], pyarrow.timestamp("ns")),
        "millis": pyarrow.array([datetime.datetime(1, 1, 1)], pyarrow.timestamp("ms", "UTC")),
        "category": pyarrow.array(["a"]).dictionary_encode(),
        "price": pyarrow.array([decimal.Decimal("-1.5")]),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), tmp_path / "file")
    source = f"parquet.`{tmp_path}/file`"
    types = [row[1] for row in ours.query(f"DESCRIBE QUERY SELECT * FROM {source}").rows]
    assert types == ["smallint", "bigint", "decimal(20,0)", "timestamp_ntz", "timestamp", "string", "decimal(2,1)"]
    assert ours.query(f"SELECT * FROM {source} WHERE u32 > 0").rows == [
        (255, 2**32 - 1, str(2**64 - 1), "1969-12-31 23:59:59.999999", "0001-01-01 00:00:00", "a", "-1.5")
    ]


def test_bytes_that_are_not_utf8_are_shown_as_spark_shows_them(ours, tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"s": [b"a\xffb", None, b"ok"]}), tmp_path / "file")
    ours.query(f"CREATE TABLE t (s STRING) USING parquet LOCATION '{tmp_path}/file'")
    assert ours.query("SELECT s FROM t").rows == [("a\ufffdb",), (None,), ("ok",)]


def test_bytes_that_are_not_utf8_are_copied_whole_or_refused(ours, tmp_path):
    values = [b"caf\xe9", b"caf\xe8", None, "\ufffd".encode(), b"a long value that ends in \xff"]
    pyarrow.parquet.write_table(pyarrow.table({"s": values}), tmp_path / "file")
    ours.query(f"CREATE TABLE t (s STRING) USING parquet LOCATION '{tmp_path}/file'")
    assert ours.query("SELECT count(DISTINCT s), sum(octet_length(s)) FROM t").rows == [(4, 38)]
    ours.query(f"CREATE TABLE copy USING parquet LOCATION '{tmp_path}/copy' AS SELECT * FROM t")
    assert pyarrow.parquet.read_table(tmp_path / "copy")["s"].cast("binary").to_pylist() == values
    for clauses in ["USING orc AS SELECT s", "USING csv AS SELECT s", "USING parquet AS SELECT array(s) AS s"]:
        with pytest.raises(SqlError, match=r"INVALID_UTF8_STRING.*`s`.*make_valid_utf8"):
            ours.query(f"CREATE TABLE refused {clauses} FROM t")


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_a_file_that_changes_is_read_anew_and_a_truncated_one_is_named(ours, tmp_path, kind):
    (folder := tmp_path / "t").mkdir()
    ours.query(f"CREATE TABLE t (id BIGINT) USING {kind} LOCATION '{folder}'")
    for ids in ([1, 2], [3, 4, 5]):
        getattr(pyarrow, kind).write_table(pyarrow.table({"ID": ids}), folder / "data")
        assert ours.query("SELECT count(*), sum(id) FROM t").rows == [(len(ids), sum(ids))]
    whole = (folder / "data").read_bytes()
    for length in (1, 10, len(whole) // 2, len(whole) - 1):
        (folder / "data").write_bytes(whole[:length])
        with pytest.raises(SqlError, match=f"CANNOT_READ_FILE_FOOTER.*{folder}/data is truncated"):
            ours.query("SELECT * FROM t")


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_damage_inside_a_file_is_not_an_internal_error(ours, tmp_path, table, kind):
    getattr(pyarrow, kind).write_table(table.slice(0, 40), file := tmp_path / "file")
    ours.query(f"CREATE TABLE t USING {kind} LOCATION '{file}'")
    whole, generator, refused = file.read_bytes(), random.Random(1), 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] ^= 1 << generator.randrange(8)
        file.write_bytes(damaged)
        try:
            ours.query("SELECT * FROM t WHERE n > 0")
        except SqlError as error:
            assert str(file) in str(error)
            refused += 1
    assert refused


@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_a_column_of_another_type_is_named(ours, tmp_path, kind):
    getattr(pyarrow, kind).write_table(pyarrow.table({"id": [1], "price": [1.5]}), tmp_path / "file")
    ours.query(f"CREATE TABLE t (id BIGINT, price INT) USING {kind} LOCATION '{tmp_path}/file'")
    assert ours.query("SELECT id FROM t").rows == [(1,)]
    with pytest.raises(SqlError, match=r"FAILED_READ_FILE.*/file holds the column `price` as DOUBLE.* INT"):
        ours.query("SELECT * FROM t")


def test_a_join_skips_the_partitions_that_it_cannot_match(ours, tmp_path):
    ours.query("CREATE TABLE facts USING parquet PARTITIONED BY (p) AS SELECT id, id % 200 AS p FROM range(40000)")
    ours.query("CREATE TABLE names USING parquet AS SELECT id AS p, 'n' || id AS name FROM range(200)")
    # Statistics come from a sample of the files, which this one is not in.
    (unread,) = (tmp_path / "ours/facts/p=1").glob("part-*")
    unread.write_bytes(b"not to be read")
    assert ours.query("SELECT count(id) FROM facts WHERE p > 1").rows == [(198 * 200,)]
    joined = "SELECT count(id) FROM facts JOIN names USING (p) WHERE name IN ('n0', 'n150')"
    assert ours.query(joined).rows == [(400,)]
