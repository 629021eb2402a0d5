"""How many files a write leaves, and how large they are."""

import pyarrow.parquet
import pytest

import harness
from harness import SqlError

ROWS = "SELECT {} id, md5(string(id)) AS word, id % 3 AS p FROM range(30000)"
PLAIN = ROWS.format("")
SPREAD = ROWS.format("/*+ REPARTITION(5) */")


def files(tmp_path):
    return sorted((tmp_path / "ours/t").rglob("part-*"))


def ids(file):
    return pyarrow.parquet.ParquetFile(file).read(["id"])["id"].to_pylist()


@pytest.mark.parametrize("kind", ["parquet", "orc", "csv", "json"])
def test_one_file_for_each_partition(ours, tmp_path, kind):
    ours.query(f"CREATE TABLE t USING {kind} PARTITIONED BY (p) AS {PLAIN}")
    assert [file.parent.name for file in files(tmp_path)] == ["p=0", "p=1", "p=2"]
    assert ours.query("SELECT count(*), sum(id) FROM t WHERE p = id % 3").rows == [(30000, sum(range(30000)))]


@pytest.mark.parametrize(
    ("setting", "query", "count"),
    [
        (None, PLAIN, 1),
        (None, f"{PLAIN} WHERE id < 0", 0),
        (None, f"SELECT /*+ COALESCE(2) */ * FROM ({SPREAD})", 2),
        (None, SPREAD, 5),
        (None, ROWS.format("/*+ REPARTITION(6, id) */"), 6),
        (None, ROWS.format("/*+ REPARTITION_BY_RANGE(4, id) */"), 4),
        (None, ROWS.format("/*+ REBALANCE */"), 1),
        (None, f"SELECT * FROM ({SPREAD}) SORT BY id", 5),
        ("spark.sql.files.maxRecordsPerFile=7000", PLAIN, 5),
        ("spark.sql.files.maxRecordsPerFile=10000", ROWS.format("/*+ REPARTITION(2) */"), 4),
    ],
)
def test_number_of_files(ours, tmp_path, setting, query, count):
    if setting:
        ours.query(f"SET {setting}")
    ours.query(f"CREATE TABLE t USING parquet AS {query}")
    assert len(files(tmp_path)) == count
    assert sorted(id for file in files(tmp_path) for id in ids(file)) == list(range(30000 if count else 0))


@pytest.mark.parametrize(
    ("switched_off", "clause", "gathered"),
    [(None, "", True), ("", "", False), ("IfNoShuffle", "", False), ("IfNoShuffle", "GROUP BY 1", True)],
)
def test_kyuubis_switches(ours, tmp_path, switched_off, clause, gathered):
    if switched_off is not None:
        ours.query(f"SET spark.sql.optimizer.insertRepartitionBeforeWrite{switched_off}.enabled=false")
    ours.query(
        f"CREATE TABLE t USING parquet AS SELECT id DIV 100000 AS id FROM range(5000000) WHERE id % 999 = 0 {clause}"
    )
    assert len(files(tmp_path)) == (1 if gathered else 4)


def test_distribute_by_follows_shuffle_partitions(ours, tmp_path):
    ours.query("SET spark.sql.adaptive.enabled=false")
    ours.query("SET spark.sql.shuffle.partitions=3")
    ours.query(f"CREATE TABLE t USING parquet PARTITIONED BY (p) AS {PLAIN} DISTRIBUTE BY id SORT BY id DESC")
    assert len(files(tmp_path)) == 9
    assert all(ids(file) == sorted(ids(file), reverse=True) for file in files(tmp_path))


@pytest.mark.parametrize("key", ["firesteel.files.targetSize", "spark.sql.adaptive.advisoryPartitionSizeInBytes"])
def test_files_come_near_the_target_and_keep_their_order(ours, tmp_path, key):
    ours.query(f"SET {key}=2m")
    ours.query("CREATE TABLE t USING parquet AS SELECT id, md5(string(id)) AS word FROM range(200000) ORDER BY id DESC")
    *full, _ = files(tmp_path)
    assert len(full) >= 2 and all(0.7 < file.stat().st_size / 2**21 < 1.3 for file in full)
    assert [id for file in files(tmp_path) for id in ids(file)] == list(reversed(range(200000)))


def test_optimize_merges_the_small_files_of_the_chosen_partitions(ours, tmp_path):
    ours.query(f"CREATE TABLE t USING parquet PARTITIONED BY (p) AS {SPREAD}")
    ours.query("OPTIMIZE t WHERE p > 0")
    assert [file.parent.name for file in files(tmp_path)] == ["p=0"] * 5 + ["p=1", "p=2"]
    merged = files(tmp_path)[5:]
    ours.query("OPTIMIZE t")
    assert files(tmp_path)[1:] == merged
    assert ours.query("SELECT count(*), sum(id) FROM t WHERE p = id % 3").rows == [(30000, sum(range(30000)))]


@pytest.mark.slow
def test_more_rows_than_memory_still_give_one_file_for_each_partition(tmp_path):
    rows = "SELECT id, repeat(string(id), 150) AS filler, id % 300 AS p FROM range(300000)"
    with harness.firesteel(tmp_path / "small", "--driver-memory", "256m") as server, server.connect() as session:
        session.query(f"CREATE TABLE t USING parquet PARTITIONED BY (p) AS {rows}")
        assert len(list(server.folder.glob("spark-warehouse/t/p=*/part-*"))) == 300
        total = "SELECT count(*), sum(hash(*)) FROM {}".format
        assert session.query(total("t")).rows == session.query(total(f"({rows})")).rows


@pytest.mark.parametrize("kind", ["parquet", "orc", "json", "csv OPTIONS (header true)"])
def test_optimize_refuses_to_lose_a_column_that_the_table_does_not_declare(ours, tmp_path, kind):
    ours.query(f"CREATE TABLE whole (id INT, extra INT) USING {kind} LOCATION '{tmp_path}/t'")
    for row in range(2):
        ours.query(f"INSERT INTO whole VALUES ({row}, 7)")
    ours.query(f"CREATE TABLE part (id INT) USING {kind} LOCATION '{tmp_path}/t'")
    with pytest.raises(SqlError, match="would lose `extra`"):
        ours.query("OPTIMIZE part")
    ours.query("OPTIMIZE whole")
    assert len(list((tmp_path / "t").glob("part-*"))) == 1
    assert ours.query("SELECT count(*), sum(extra) FROM whole").rows == [(2, 14)]
