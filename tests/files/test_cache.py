"""Columns that are read again come from memory, and never outlive the content of their file."""

import os

import pyarrow
import pyarrow.parquet
import pytest

import harness

TOTAL = "SELECT sum(id), max(word) FROM t WHERE id % 2 = 0"


def write(file, first):
    """Files of one size, whatever `first` is."""
    ids = range(first, first + 50_000)
    table = pyarrow.table({"id": ids, "word": [f"w{id % 9}" for id in ids], "unread": ids})
    pyarrow.parquet.write_table(table, file, compression="none", use_dictionary=["word"], row_group_size=30_000)
    return [(sum(ids[::2]), "w8")]


def bytes_read(server):
    with open(f"/proc/{server.process.pid}/io") as counters:
        return int(counters.readline().removeprefix("rchar:"))


@pytest.mark.parametrize(("size", "kept"), [("64m", True), ("512k", False), ("0", False)])
def test_a_third_read_needs_no_file(tmp_path, size, kept):
    flags = ("--conf", f"firesteel.cache.columns={size}")
    with harness.firesteel(tmp_path / "server", *flags) as server, server.connect() as session:
        expected = write(file := tmp_path / "file", 0)
        session.query(f"CREATE TABLE t USING parquet LOCATION '{file}'")
        reads = []
        for _ in range(3):
            before = bytes_read(server)
            assert session.query(TOTAL).rows == expected
            reads.append(bytes_read(server) - before > 300_000)
        assert reads == [True, True, not kept]

        old = file.stat()
        expected = write(file, 100)
        os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns + 1))
        assert file.stat().st_size == old.st_size
        assert session.query(TOTAL).rows == expected
