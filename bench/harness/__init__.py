"""What the benchmarks share: the two servers, a thin client, the data, and the table of results."""

from .client import Page, Result, Session, SqlError
from .data import add_tables, generate
from .report import machine, print_table, ratio, seconds
from .servers import Server, firesteel, release_binary, spark, spark_home

__all__ = [
    "Page",
    "Result",
    "Server",
    "Session",
    "SqlError",
    "add_tables",
    "firesteel",
    "generate",
    "machine",
    "print_table",
    "ratio",
    "release_binary",
    "seconds",
    "spark",
    "spark_home",
]
