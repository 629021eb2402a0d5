"""PyHive, SQLAlchemy on it, and impyla."""

from datetime import date, datetime
from decimal import Decimal

import impala.dbapi
import impala.error
import pytest
import sqlalchemy
from pyhive import exc, hive


@pytest.mark.parametrize("auth", ["NONE", "NOSASL"])
def test_pyhive(server, auth):
    with hive.connect("127.0.0.1", server.port, auth=auth, database="shop") as connection:
        cursor = connection.cursor()
        cursor.execute("SELECT *, TIMESTAMP '2024-01-02 03:04:05.12' AS at FROM orders WHERE item = %s", ["火打石"])
        assert [column[:2] for column in cursor.description[1:3]] == [
            ("item", "STRING_TYPE"),
            ("price", "DECIMAL_TYPE"),
        ]
        assert cursor.fetchall() == [(2, "火打石", Decimal(20), "2024-02-29", datetime(2024, 1, 2, 3, 4, 5, 120000))]

        cursor.execute("SELECT id FROM range(2500) ORDER BY id", async_=True)
        assert cursor.poll().operationState == hive.ttypes.TOperationState.FINISHED_STATE
        assert cursor.fetchall() == [(number,) for number in range(2500)]
        with pytest.raises(exc.OperationalError, match="TABLE_OR_VIEW_NOT_FOUND"):
            cursor.execute("SELECT * FROM nowhere")


def test_sqlalchemy(server):
    engine = sqlalchemy.create_engine(f"hive://tester@127.0.0.1:{server.port}/shop")
    orders = sqlalchemy.Table("orders", sqlalchemy.MetaData(), autoload_with=engine)
    assert orders.columns.keys() == ["id", "item", "price", "day"]
    with engine.connect() as connection:
        assert connection.execute(sqlalchemy.select(orders.c.day).where(orders.c.id == 1)).all() == [
            (date(2024, 1, 2),)
        ]


@pytest.mark.parametrize("auth", ["PLAIN", "NOSASL"])
def test_impyla(server, auth):
    with impala.dbapi.connect("127.0.0.1", server.port, "shop", auth_mechanism=auth, user="u", password="p") as link:
        cursor = link.cursor()
        cursor.execute("SELECT * FROM orders ORDER BY id DESC")
        assert cursor.fetchall()[:2] == [(3, None, None, None), (2, "火打石", Decimal(20), date(2024, 2, 29))]
        cursor.execute("SELECT * FROM orders WHERE 1 = 0")
        assert cursor.fetchall() == []
        cursor.execute("SELECT id FROM range(25000)")
        assert len(cursor.fetchall()) == 25_000
        assert cursor.table_exists("orders", "shop")
        assert cursor.get_table_schema("cheap_orders", "shop") == [("id", "INT")]
        with pytest.raises(impala.error.OperationalError, match="DIVIDE_BY_ZERO"):
            cursor.execute("SELECT 1 / 0")
