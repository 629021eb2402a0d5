"""Sessions, statements and fetches, as they are on the wire."""

import pytest
from thrift.Thrift import TApplicationException, TMessageType

from rpc import FIRST, NEXT, PRIOR, Connection, Refused, State, T, connect, rows_of


def ids(first, end):
    return [(number,) for number in range(first, end)]


@pytest.mark.parametrize("user", ["tester", None])
@pytest.mark.parametrize("protocol", range(11))
def test_every_version_on_both_transports(server, protocol, user):
    client = Connection(server.port, user).open(protocol)
    assert client.opened.serverProtocolVersion == protocol
    operation = client.execute("SELECT id, item, price, id = 1, CAST(item AS BINARY) FROM shop.orders ORDER BY id")
    results = client.call("FetchResults", operation, NEXT, 10).results
    if protocol < T.TProtocolVersion.HIVE_CLI_SERVICE_PROTOCOL_V6:
        assert results.columns is None
        rows = [tuple(next(filter(None, vars(cell).values())).value for cell in row.colVals) for row in results.rows]
        assert rows[1:] == [(2, "火打石", "20.00", False, "火打石"), (3, None, None, False, None)]
    else:
        assert rows_of(results)[::2] == [(1, "flint", "1.50", True, b"flint"), (3, None, None, False, None)]


def test_a_newer_client_is_told_the_newest_version(server):
    assert connect(server, protocol=40).opened.serverProtocolVersion == 10


def test_open_session_takes_a_database_settings_and_variables(server):
    configuration = {
        "use:catalog": "spark_catalog",
        "use:database": "SHOP",
        "set:hiveconf:spark.sql.ansi.enabled": "false",
        "set:hivevar:wanted": "2",
    }
    client = connect(server, configuration=configuration)
    assert client.query("SELECT item, 1 / 0 FROM orders WHERE id = ${wanted} AND id = ${hivevar:wanted}") == [
        ("火打石", None)
    ]
    assert client.opened.configuration == {"hive.server2.thrift.resultset.default.fetch.size": "1000"}


@pytest.mark.parametrize(
    ("configuration", "error"),
    [
        ({"use:database": "nowhere"}, "SCHEMA_NOT_FOUND"),
        ({"use:catalog": "nowhere"}, "CATALOG_NOT_FOUND"),
        ({"set:hiveconf:firesteel.files.allowed": "/"}, "CANNOT_MODIFY_STATIC_CONFIG"),
    ],
)
def test_open_session_refuses(server, configuration, error):
    with pytest.raises(Refused, match=error):
        connect(server, configuration=configuration)


@pytest.mark.parametrize(
    ("sasl", "named", "proxy", "expected"),
    [
        ("ann", "bob", None, "ann"),
        (None, "bob", None, "bob"),
        (None, None, None, "anonymous"),
        ("ann", None, "cy", "cy"),
    ],
)
def test_the_user(server, sasl, named, proxy, expected):
    configuration = proxy and {"hive.server2.proxy.user": proxy}
    client = Connection(server.port, sasl).open(username=named, configuration=configuration)
    assert client.query("SELECT current_user()") == [(expected,)]


def test_get_info(client):
    def info(kind):
        return client.call("GetInfo", client.session, kind).infoValue.stringValue

    assert [info(13), info(17), info(18)] == ["Spark SQL", "Spark SQL", "4.1.4"]
    assert "TABLESAMPLE" in info(10006).split(",")
    with pytest.raises(Refused, match="GetInfo of type 47"):
        info(47)
    assert client.query("SELECT 1") == [(1,)]


def test_a_command_has_one_column_and_no_rows(client):
    operation = client.execute("-- a comment\nUSE shop;")
    assert [column.columnName for column in client.call("GetResultSetMetadata", operation).schema.columns] == ["Result"]
    assert client.call("FetchResults", operation, NEXT, 10).results.columns[0].stringVal.values == []


def test_a_failed_statement_gives_its_class_and_state(client):
    with pytest.raises(Refused, match=r"^Error running query: \[TABLE_OR_VIEW_NOT_FOUND\].*SQLSTATE: 42P01") as caught:
        client.execute("SELECT * FROM nowhere")
    assert caught.value.sqlstate == "42P01"

    operation = client.execute("SELEC 1", runAsync=True)
    status = client.status(operation)
    assert (status.operationState, status.sqlState) == (State.ERROR_STATE, "42601")
    assert status.errorMessage.startswith("Error running query: [PARSE_SYNTAX_ERROR]")
    with pytest.raises(Refused, match="PARSE_SYNTAX_ERROR"):
        client.fetch(operation)


def test_one_poll_is_enough_for_a_short_statement(client):
    status = client.status(client.execute("SELECT max(id % 7) FROM range(100000)", runAsync=True))
    assert (status.operationState, status.errorMessage, status.hasResultSet) == (State.FINISHED_STATE, None, True)


def test_an_overlay_lasts_for_one_statement(client):
    assert client.query("SELECT 1 / 0", confOverlay={"spark.sql.ansi.enabled": "false"}) == [(None,)]
    with pytest.raises(Refused, match="DIVIDE_BY_ZERO"):
        client.query("SELECT 1 / 0")


def test_kyuubis_catalog_statements(client):
    client.query("_SET_CATALOG", confOverlay={"kyuubi.operation.set.current.catalog": "spark_catalog"})
    client.query("_SET_DATABASE", confOverlay={"kyuubi.operation.set.current.database": "shop"})
    assert client.query("_GET_CATALOG", confOverlay={"kyuubi.operation.get.current.catalog": ""}) == [
        ("spark_catalog",)
    ]
    assert client.query("_GET_DATABASE", confOverlay={"kyuubi.operation.get.current.database": ""}) == [("shop",)]


def test_the_arrow_format_is_announced_and_can_be_left(client):
    key = "kyuubi.operation.result.format"

    def form(operation):
        note = client.call("GetResultSetMetadata", operation).status.infoMessages[0]
        return note.removeprefix("__kyuubi_operation_result_format__="), client.fetch(operation)[0][0]

    assert form(client.execute(f"SET {key}=ARROW")) == ("thrift", key)
    name, batch = form(client.execute("SELECT 'flint'"))
    assert (name, batch[:4], b"flint" in batch) == ("arrow", b"\xff" * 4, True)
    assert form(client.execute("SELECT 'flint'", confOverlay={key: "thrift"})) == ("thrift", "flint")
    assert client.listing("GetTableTypes")[0] == {"TABLE_TYPE": "TABLE"}
    with pytest.raises(Refused, match="thrift, arrow"):
        client.execute(f"SET {key}=json")


def test_a_float_arrives_with_sparks_digits(client):
    assert client.query("SELECT 1.1F, 1e-5F, float('-inf')") == [(1.1, 1e-5, float("-inf"))]


def test_odbc_drivers_find_the_hive_version(client):
    rows = client.fetch(client.execute("SET -v"), -1, FIRST)
    assert ("spark.sql.hive.version", "2.3.10") in [row[:2] for row in rows]


def test_fetch_orientations(client):
    operation = client.execute("SELECT id FROM range(10) ORDER BY id")
    steps = [(NEXT, 3, 0, 3), (NEXT, 3, 3, 6), (PRIOR, 2, 1, 3), (NEXT, 2, 3, 5), (PRIOR, 9, 0, 9), (FIRST, 0, 0, 0)]
    steps += [(NEXT, 100, 0, 10), (NEXT, 5, 10, 10), (PRIOR, 4, 6, 10), (FIRST, -1, 0, 10)]
    for orientation, rows, first, end in steps:
        results = client.call("FetchResults", operation, orientation, rows).results
        assert (results.startRowOffset, rows_of(results)) == (first, ids(first, end))
    with pytest.raises(Refused, match="NEXT, the PRIOR or the FIRST"):
        client.fetch(operation, 1, T.TFetchOrientation.FETCH_LAST)


def test_pages_of_changing_sizes_lose_no_row(client):
    operation = client.execute("SELECT id, CASE WHEN id % 3 = 0 THEN id END FROM range(60000) ORDER BY id")
    rows = [row for size in (7, 10_000, 10_000, 1, 8192, 8191, 30_000, 5) for row in client.fetch(operation, size)]
    assert rows == [(number, None if number % 3 else number) for number in range(60_000)]


def test_a_rewind_that_goes_too_far_is_refused_and_changes_nothing(start):
    client = connect(start("--conf", "firesteel.results.rewindSize=100k"))
    operation = client.execute("SELECT id FROM range(200000) ORDER BY id")
    assert len(client.fetch(operation, 100_000)) == 100_000
    with pytest.raises(Refused, match=r"RESULT_NOT_KEPT.*firesteel.results.rewindSize"):
        client.fetch(operation, 10, FIRST)
    assert client.fetch_all(operation, 100_000) == ids(100_000, 200_000)


def test_a_page_is_bounded_in_bytes(start):
    client = connect(start("--conf", "firesteel.server.maxPageSize=100k"))
    operation = client.execute("SELECT id, repeat('x', IF(id = 50, 500000, 10000)) FROM range(100) ORDER BY id")
    first = client.call("FetchResults", operation, NEXT, 1000)
    assert first.hasMoreRows
    assert 1 <= len(rows_of(first.results)) <= 10
    rows = rows_of(first.results) + client.fetch_all(operation)
    assert [(number, len(text)) for number, text in rows] == [(n, 500_000 if n == 50 else 10_000) for n in range(100)]


def test_a_late_failure_is_an_error_and_not_a_short_result(start):
    client = connect(start("--master", "local[1]", "--conf", "firesteel.results.bufferSize=100k"))
    operation = client.execute("SELECT 1 div (id - 200000) FROM range(300000)")
    with pytest.raises(Refused, match="DIVIDE_BY_ZERO"):
        client.fetch_all(operation, 10_000)


def test_the_log_is_read_once_and_can_be_rewound(client):
    client.query("CREATE DATABASE logged")
    operation = client.execute("CREATE TABLE logged.t USING parquet AS SELECT 1 AS n")

    def log(orientation):
        return rows_of(client.call("FetchResults", operation, orientation, 100, fetchType=1).results)

    lines = log(NEXT)
    assert lines
    assert (log(NEXT), log(FIRST)) == ([], lines)
    assert client.call("GetLog", operation).log == "\n".join(line for (line,) in lines)
    client.query("DROP DATABASE logged CASCADE")


def test_closed_and_forged_handles_are_invalid(client):
    closed, orphan = client.execute("SELECT 1"), client.execute("SELECT 2")
    client.call("CloseOperation", closed)
    forged = T.TSessionHandle(T.THandleIdentifier(client.session.sessionId.guid, bytes(16)))
    with pytest.raises(Refused, match="Invalid SessionHandle"):
        client.call("ExecuteStatement", forged, "SELECT 1")
    client.call("CloseSession", client.session)
    for operation in (closed, orphan):
        with pytest.raises(Refused, match="Invalid OperationHandle"):
            client.status(operation)
    with pytest.raises(Refused, match="Invalid SessionHandle"):
        client.execute("SELECT 1")


def test_calls_that_are_not_served_leave_the_connection_open(client):
    with pytest.raises(Refused, match="does not support GetDelegationToken"):
        client.call("GetDelegationToken", client.session, "owner", "renewer")
    protocol = client.stub._oprot
    protocol.writeMessageBegin("Nonsense", TMessageType.CALL, 0)
    protocol.writeFieldStop()
    protocol.trans.flush()
    with pytest.raises(TApplicationException, match="Invalid method name: 'Nonsense'"):
        client.stub.recv_GetInfo()
    assert client.query("SELECT 1") == [(1,)]
