"""CSV, JSON and Hive text as people save them: read right, or refused with the file, the line and the cure."""

import gzip

import pytest

from harness import SqlError

ROWS = [(1, "flint", "2024-01-02"), (2, 'a "b",\nc', None)]
CSV = 'id,item,day\n1,flint,2024-01-02\n2,"a ""b"",\nc",\n'
JSON = '{"id":1,"item":"flint","day":"2024-01-02"}\n{"id":2,"item":"a \\"b\\",\\nc"}\n'
HEADER = "csv OPTIONS (header 'true'{})".format
MULTI_LINE = "json OPTIONS (multiLine 'true')"


def read(session, folder, using, content, name="saved", select="*"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    session.query(f"CREATE TABLE t (id INT, item STRING, day DATE) USING {using} LOCATION '{folder / name}'")
    return session.query(f"SELECT {select} FROM t").rows


@pytest.mark.parametrize(
    ("using", "content"),
    [
        (HEADER(""), CSV.rstrip()),
        (HEADER(""), "\ufeff" + CSV),
        (HEADER(""), CSV.encode("utf-16")),
        (HEADER(""), '\r\nid,item,day\r\n\r\n1,flint,2024-01-02\r\n2,"a ""b"",\nc",\r\n\r\n'),
        (HEADER(""), 'Day,ID,note,Item\n2024-01-02,1,x,flint\n,2,y,"a \\"b\\",\nc"\n'),
        (HEADER(", skipRows '2'"), "Sales\n\n" + CSV),
        (HEADER(", sep ';', dateFormat 'd.M.yyyy'"), 'id;item;day\n1;flint;2.1.2024\n2;"a ""b"",\nc";\n'),
        ("json", "\ufeff" + JSON.replace("\n", "\r\n\r\n")),
        ("json", JSON.replace('"item"', '"Item"')),
        (MULTI_LINE, "[\n" + JSON.replace("\n", ",\n", 1).replace(":", ":\n") + "]"),
    ],
)
def test_read_right(ours, tmp_path, using, content):
    assert read(ours, tmp_path, using, content) == ROWS


@pytest.mark.parametrize(
    ("using", "content", "line", "words"),
    [
        (HEADER(""), CSV.replace(",", ";"), 1, "option sep"),
        (HEADER(""), "Sales\n" + CSV, 1, "skipRows"),
        (HEADER(""), "id,day\n1,2024-01-02\n", 1, "no column `item`"),
        (HEADER(""), CSV + "3,x,02/01/2024\n", 5, "dateFormat"),
        (HEADER(""), CSV + "n/a,x,\n", 5, "`id`.*PERMISSIVE"),
        (HEADER(""), CSV[:-4], 3, "quote is never closed"),
        (HEADER(""), CSV.replace("flint", "café").encode("latin-1"), 2, "option encoding"),
        ("csv", CSV, 1, "option header"),
        ("csv", "1,flint\n", 1, "2 fields where 3"),
        ("json", JSON[:-2], 2, "JSON ends"),
        ("json", JSON.replace(",", ",\n"), 1, "multiLine"),
        ("json", JSON.replace(":2,", ':"two",'), 2, "`id`.*PERMISSIVE"),
        (MULTI_LINE, '[\n{"id":1}', 2, "ends before its array"),
    ],
)
def test_refused(ours, tmp_path, using, content, line, words):
    with pytest.raises(SqlError, match=f"line {line} of {tmp_path}/saved: .*{words}"):
        read(ours, tmp_path, using, content)


def test_permissive_gives_sparks_nulls(ours, tmp_path):
    rows = read(ours, tmp_path, "csv OPTIONS (mode 'PERMISSIVE')", "x,a,soon\n2\n3,c,2024-01-02,more\n")
    assert rows == [(None, "a", None), (2, None, None), (3, "c", "2024-01-02")]


def test_a_truncated_archive_is_named(ours, tmp_path):
    with pytest.raises(SqlError, match=f"{tmp_path}/saved.gz"):
        read(ours, tmp_path, "json", gzip.compress(JSON.encode() * 100)[:-12], "saved.gz")


def test_a_file_is_split_between_records_and_not_inside_quotes(ours, tmp_path):
    decoy = '"' + "7,x,2024-01-02\n" * 40 + '"'
    content = "".join(f"{id},{decoy},\n" for id in range(6000))
    assert read(ours, tmp_path, "csv", content, select="count(*), sum(id)") == [(6000, sum(range(6000)))]


@pytest.mark.parametrize("using", ["parquet", "orc", "json", "csv", HEADER("")])
def test_rows_from_before_a_column_was_added_have_its_default(ours, using):
    ours.query(f"CREATE TABLE t USING {using} AS SELECT 1 AS id")
    ours.query("ALTER TABLE t ADD COLUMNS (item STRING DEFAULT 'old', n INT)")
    ours.query("INSERT INTO t VALUES (2, NULL, 5)")
    for _ in range(2):
        assert ours.query("SELECT * FROM t ORDER BY id").rows == [(1, "old", None), (2, None, 5)]
        ours.query("OPTIMIZE t")
