"""The memory limit, spilling, admission and pools, on servers far smaller than their queries."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from process import ANY_PORT, ENDLESS, Server, eventually, run
from rpc import Refused, State, connect

ROWS = 300_000
SMALL = ("--driver-memory", "24m", "--master", "local[2]")

# Each needs several times the memory of a small server.
LARGE_QUERIES = {
    "sort": "SELECT sum(n % 97 * id) FROM (SELECT id, row_number() OVER (ORDER BY text DESC) AS n FROM t)",
    "join": "SELECT count(*), sum(hash(a.text, b.text, b.tags)) FROM t a JOIN t b ON a.id = b.mixed",
    "outer join": "SELECT count(*), sum(hash(a.text, b.text)) FROM t a FULL JOIN t b ON a.id = b.mixed * 2",
    "not in": "SELECT count(*) FROM t WHERE text NOT IN (SELECT text FROM t WHERE id % 10 > 0)",
    "aggregate": "SELECT count(*), sum(hash(*)) FROM (SELECT text, sum(id), max(tags) FROM t GROUP BY text)",
    "distinct": "SELECT count(DISTINCT text), count(DISTINCT tags) FILTER (WHERE id > 5), sum(id) FROM t",
    "collect": """SELECT sum(hash(array_sort(texts)))
        FROM (SELECT collect_list(text) AS texts FROM t GROUP BY mixed % 5000)""",
    "windows": """SELECT sum(hash(*)) FROM (
        SELECT *, sum(id) OVER (PARTITION BY id % 2), lag(text) OVER w, rank() OVER w, ntile(7) OVER w
        FROM t WINDOW w AS (PARTITION BY id % 2 ORDER BY mixed))""",
    "ranks and shifts": """SELECT sum(hash(*)) FROM (
        SELECT id, text, rank() OVER ties, dense_rank() OVER ties, lead(text, 9000, 'end') OVER w, lag(id, 20000) OVER w
        FROM t WINDOW ties AS (ORDER BY mixed DIV 5000), w AS (ORDER BY mixed))""",
    "shuffle": "SELECT sum(hash(*)) FROM (SELECT /*+ REPARTITION(50, mixed) */ * FROM t)",
}


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    """A server with the default memory, and a table `t` of about 60 MB in memory."""
    server = Server(tmp_path_factory.mktemp("sharing"), *ANY_PORT)
    connect(server).query(f"""CREATE TABLE t USING parquet AS
        SELECT id, id * 7919 % {ROWS} AS mixed, repeat(md5(string(id)), 4) AS text, array(md5(string(-id))) AS tags
        FROM range({ROWS})""")
    yield server
    server.kill()


@pytest.fixture
def small(roomy, start):
    return lambda *flags: start(*SMALL, "--conf", f"spark.sql.warehouse.dir={roomy.folder}/spark-warehouse", *flags)


def spill_files(server):
    """They have no name, so they are seen only among the server's open files."""
    listing = run("ls", "-l", f"/proc/{server.process.pid}/fd", folder=server.folder).stdout
    return listing.count("(deleted)")


@pytest.mark.parametrize("name", LARGE_QUERIES)
def test_a_query_larger_than_memory_spills_and_gives_the_same_answer(roomy, small, name):
    server = small()
    assert connect(server).query(LARGE_QUERIES[name]) == connect(roomy).query(LARGE_QUERIES[name])
    eventually(lambda: not spill_files(server))
    with pytest.raises(Refused, match=r"firesteel\.spill\.quota"):
        connect(small("--conf", "firesteel.spill.quota=100k")).query(LARGE_QUERIES[name])


def test_large_queries_queue_rather_than_fail(roomy, small):
    server, sql = small(), LARGE_QUERIES["aggregate"]
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda _: connect(server).query(sql), range(4)))
    assert answers == [connect(roomy).query(sql)] * 4


def test_what_cannot_fit_fails_alone_and_names_the_cure(small):
    client = connect(small())
    with pytest.raises(Refused, match=r"OUT_OF_MEMORY.*an aggregate holds .* MB.*--driver-memory"):
        client.query("SELECT size(collect_list(text)) FROM t")
    assert client.query("SELECT count(*) FROM t") == [(ROWS,)]


def test_unread_results_go_to_disk_and_arrive_whole(small):
    server = small()
    client = connect(server)
    results = [client.execute(f"SELECT id + {n} FROM range(200000)") for n in range(4)]
    assert spill_files(server)
    for n, result in enumerate(results):
        assert client.fetch_all(result, 50_000) == [(row + n,) for row in range(200_000)]
        client.call("CloseOperation", result)
    eventually(lambda: not spill_files(server))


def test_large_generated_values_are_made_a_few_rows_at_a_time(small):
    assert connect(small()).query("SELECT sum(length(repeat(text, 1000))) FROM t WHERE id < 3000") == [(384_000_000,)]


def test_a_statement_past_the_users_limit_waits_for_its_turn(start):
    server = start("--conf", "firesteel.limits.statementsPerUser=1")
    client = connect(server)
    endless = client.execute(ENDLESS, runAsync=True)
    eventually(server.is_busy)
    waiting = client.execute("SELECT 1", runAsync=True)
    assert client.status(waiting).operationState == State.RUNNING_STATE
    client.call("CancelOperation", endless)
    assert client.status(waiting).operationState == State.FINISHED_STATE


def test_a_bad_pool_file_stops_the_start_but_not_a_running_server(start, tmp_path):
    pools = tmp_path / "fairscheduler.xml"
    pools.write_text('<allocations><pool name="bi"><weight>3</weight></pool></allocations>')
    flags = ("--conf", f"spark.scheduler.allocation.file={pools}")
    server = start(*flags)
    pools.write_text('<allocations><pool name="bi"><weight>much</weight></pool></allocations>')
    assert connect(server).query("SELECT 1") == [(1,)]
    assert "the pools stay as they were" in server.log()
    with pytest.raises(AssertionError, match="pool 'bi' has the weight 'much'"):
        start(*flags)
