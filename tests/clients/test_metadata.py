"""The calls behind JDBC's DatabaseMetaData."""

import pytest


def picked(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


@pytest.mark.parametrize("pattern", [None, "", "%", "*", ".*", "SH_P", "s%", "none|shop"])
def test_patterns_that_match_a_schema(client, pattern):
    assert ("shop", "") in picked(client.listing("GetSchemas", None, pattern), "TABLE_SCHEM", "TABLE_CATALOG")


@pytest.mark.parametrize("pattern", ["sho", "sh\\_p", "sh.p", "(", "shop\\"])
def test_patterns_that_match_none(client, pattern):
    assert client.listing("GetSchemas", None, pattern) == []


def test_tables(client):
    client.query("CREATE TEMPORARY VIEW my_orders AS SELECT 1")

    def tables(*arguments):
        rows = client.listing("GetTables", None, *arguments)
        return picked(rows, "TABLE_SCHEM", "TABLE_NAME", "TABLE_TYPE", "REMARKS")

    orders, cheap = ("shop", "orders", "TABLE", "what was sold"), ("shop", "cheap_orders", "VIEW", "")
    assert tables("shop") == [cheap, orders, (None, "my_orders", "VIEW", "")]
    assert tables("shop", "%", ["TABLE"]) == [orders]
    assert tables("shop", "cheap\\_%") == [cheap]


def test_columns(client):
    names = "COLUMN_NAME", "DATA_TYPE", "TYPE_NAME", "COLUMN_SIZE", "DECIMAL_DIGITS", "REMARKS", "ORDINAL_POSITION"
    assert picked(client.listing("GetColumns", None, "shop", "orders"), *names) == [
        ("id", 4, "INT", 4, 0, "the key", 1),
        ("item", 12, "STRING", None, None, "", 2),
        ("price", 3, "DECIMAL(9,2)", 8, 2, "", 3),
        ("day", 91, "DATE", 4, None, "", 4),
    ]
    assert picked(client.listing("GetColumns", None, "shop", "%", "id"), "TABLE_NAME") == [
        ("cheap_orders",),
        ("orders",),
    ]


def test_functions(client):
    (function,) = client.listing("GetFunctions", None, "default", "ucase")
    assert (function["FUNCTION_SCHEM"], function["FUNCTION_NAME"]) == ("default", "ucase")
    assert function["REMARKS"].startswith("Usage: ucase(")


def test_types(client):
    types = picked(client.listing("GetTypeInfo"), "TYPE_NAME", "DATA_TYPE", "PRECISION", "CASE_SENSITIVE", "SEARCHABLE")
    assert {("STRING", 12, None, True, 3), ("BIGINT", -5, 19, False, 3), ("MAP", 2000, None, False, 0)} < set(types)
    assert picked(client.listing("GetTableTypes"), "TABLE_TYPE") == [("TABLE",), ("VIEW",)]


@pytest.mark.parametrize("method", ["GetCatalogs", "GetPrimaryKeys", "GetCrossReference"])
def test_what_there_is_none_of(client, method):
    assert client.listing(method) == []
