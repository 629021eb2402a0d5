"""What concurrent readers and writers see, in one server and in two, and what DROP and OPTIMIZE leave on disk."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from process import eventually
from rpc import Refused, State, connect

# It gives one row after a moment's work, during which another statement can commit.
SLOW = "SELECT max(id % 7) FROM range(30000000)"


def data_files(folder):
    return sorted(path for path in folder.rglob("*.parquet") if ".firesteel" not in path.parts)


def start_write(client, table_folder, sql):
    operation = client.execute(sql, runAsync=True)
    eventually(lambda: any(table_folder.glob(".firesteel/staging/*")))
    return operation


def outcome(client, operation):
    eventually(lambda: client.status(operation).operationState != State.RUNNING_STATE, seconds=120)
    return client.status(operation)


def test_appends_from_two_servers_all_stay(start):
    servers = [start(), start()]
    connect(servers[0]).query("CREATE TABLE t (id INT, p INT) USING parquet PARTITIONED BY (p)")

    def append(writer):
        client = connect(servers[writer % 2])
        for row in range(writer * 10, writer * 10 + 10):
            client.query(f"INSERT INTO t VALUES ({row}, {row % 3})")

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(append, range(6)))
    for server in servers:
        assert connect(server).query("SELECT id FROM t ORDER BY id") == [(row,) for row in range(60)]


def test_an_overwrite_does_not_silently_delete_a_concurrent_append(start, tmp_path):
    slow, quick = connect(start()), connect(start())
    slow.query("CREATE TABLE t USING parquet AS SELECT 1L AS id")
    overwrite = start_write(slow, tmp_path / "spark-warehouse/t", f"INSERT OVERWRITE t {SLOW}")
    quick.query("INSERT INTO t VALUES (2)")
    status = outcome(slow, overwrite)
    rows = quick.query("SELECT id FROM t ORDER BY id")
    if status.operationState == State.FINISHED_STATE:
        assert rows == [(2,), (6,)]
    else:
        assert "[CONCURRENT_WRITE_CONFLICT]" in status.errorMessage
        assert rows == [(1,), (2,)]


def test_a_failed_or_cancelled_overwrite_leaves_the_table_as_it_was(start, tmp_path):
    client, folder = connect(start()), tmp_path / "spark-warehouse/t"
    client.query("CREATE TABLE t USING parquet AS SELECT 1L AS id")
    files = data_files(folder)
    with pytest.raises(Refused, match="DIVIDE_BY_ZERO"):
        client.query("INSERT OVERWRITE t SELECT 1 DIV (id - 200000) FROM range(300000)")
    operation = start_write(client, folder, "INSERT OVERWRITE t SELECT id FROM range(1000000000000)")
    client.call("CancelOperation", operation)
    assert outcome(client, operation).operationState == State.CANCELED_STATE
    eventually(lambda: sorted(folder.rglob("*")) == files)
    assert client.query("SELECT id FROM t") == [(1,)]


@pytest.mark.parametrize(
    "change",
    ["INSERT OVERWRITE t VALUES (0)", "TRUNCATE TABLE t", "OPTIMIZE t", "ALTER TABLE t RENAME TO u", "DROP TABLE t"],
)
def test_a_reader_finishes_with_the_rows_that_it_began_with(start, change):
    reader, writer = connect(start("--conf", "firesteel.results.bufferSize=1k")), connect(start())
    writer.query("SET spark.sql.files.maxRecordsPerFile=1000")
    writer.query("CREATE TABLE t USING parquet AS SELECT id FROM range(200000)")
    writer.query("RESET spark.sql.files.maxRecordsPerFile")
    operation = reader.execute("SELECT id FROM t")
    rows = reader.fetch(operation, 10)
    writer.query(change)
    assert sorted(rows + reader.fetch_all(operation, 50_000)) == [(row,) for row in range(200_000)]


def test_optimize_merges_the_small_files_of_the_partitions_that_it_names(start, tmp_path):
    client, folder = connect(start()), tmp_path / "spark-warehouse/t"
    client.query("CREATE TABLE t (id INT, p INT) USING parquet PARTITIONED BY (p)")
    for row in range(4):
        client.query(f"INSERT INTO t VALUES ({row}, 1), ({row}, 2)")
    rows = client.query("SELECT * FROM t ORDER BY ALL")
    client.query("OPTIMIZE t WHERE p = 1")
    assert [len(data_files(folder / f"p={p}")) for p in (1, 2)] == [1, 4]
    merged = data_files(folder / "p=1")
    client.query("OPTIMIZE t")
    assert (data_files(folder / "p=1"), len(data_files(folder / "p=2"))) == (merged, 1)
    assert client.query("SELECT * FROM t ORDER BY ALL") == rows


def test_drop_keeps_a_managed_table_for_undrop_until_it_is_purged_or_expires(start, tmp_path):
    server = start()
    client = connect(server)
    client.query("CREATE TABLE t USING parquet PARTITIONED BY (p) AS SELECT 1 AS id, 'a/b' AS p")
    client.query("DROP TABLE t")
    client.query("UNDROP TABLE t")
    assert client.query("SELECT * FROM t") == [(1, "a/b")]
    client.query("DROP TABLE t PURGE")
    assert not any(tmp_path.rglob("*.parquet"))
    with pytest.raises(Refused, match="not in the trash"):
        client.query("UNDROP TABLE t")

    client.query("CREATE TABLE t USING parquet AS SELECT 1 AS id")
    client.query("DROP TABLE t")
    assert any(tmp_path.rglob("*.parquet"))
    server.kill()
    start("--conf", "firesteel.files.keepDropped=1ms")
    eventually(lambda: not any((tmp_path / "spark-warehouse/.firesteel/dropped").iterdir()))
    assert not any(tmp_path.rglob("*.parquet"))


def test_an_external_table_keeps_its_files(start, tmp_path):
    client, folder = connect(start("--conf", f"firesteel.files.allowed={tmp_path}/data")), tmp_path / "data/t"
    client.query(
        f"CREATE TABLE t USING parquet PARTITIONED BY (p) LOCATION '{folder}' AS SELECT id, id AS p FROM range(2)"
    )
    files = data_files(folder)
    client.query("ALTER TABLE t DROP PARTITION (p = 0)")
    client.query("DROP TABLE t PURGE")
    assert data_files(folder) == files
    assert len(files) == 2


def test_paths_stay_inside_the_allowed_folders(start, tmp_path):
    client, warehouse = connect(start()), tmp_path / "spark-warehouse"
    (tmp_path / "private").mkdir()
    (warehouse / "link").symlink_to(tmp_path / "private")
    for path in [
        tmp_path / "private",
        warehouse / "../private",
        warehouse / "link",
        warehouse / "missing/../../private",
    ]:
        for sql in [f"SELECT * FROM parquet.`{path}`", f"CREATE TABLE t (id INT) USING parquet LOCATION '{path}'"]:
            with pytest.raises(Refused, match=r"firesteel\.files\.allowed"):
                client.query(sql)
    for path in [warehouse, warehouse / ".firesteel"]:
        with pytest.raises(Refused, match="PATH_NOT_ALLOWED"):
            client.query(f"INSERT OVERWRITE DIRECTORY '{path}' USING parquet SELECT 1")
