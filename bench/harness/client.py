"""A thin HiveServer2 client, so that what is timed is the server."""

import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from .wire import BOOL, I32, I64, STRING, STRUCT, Reader, Struct, field, string

PROTOCOL_V10 = 9
ERROR_STATUS = 3
SASL_START, SASL_OK, SASL_COMPLETE = 1, 2, 5
CALL = b"\x80\x01\x00\x01"


class SqlError(Exception):
    pass


@dataclass
class Result:
    names: list[str]
    rows: list[tuple[Any, ...]]


class Page:
    """The reply to one fetch, decoded only as far as it is asked to be."""

    def __init__(self, reply: Reader) -> None:
        _check(reply.fields(until=3))
        reply.fields(until=3)
        _, self._width = reply.list_header()
        self._reply = reply
        self._columns: list[list[Any]] = []

    def __len__(self) -> int:
        return len(self.column(0)) if self._width else 0

    def column(self, index: int) -> list[Any]:
        """Strings, decimals, dates and timestamps are bytes."""
        while len(self._columns) <= index:
            (column,) = self._reply.fields().values()
            values, nulls = column[1], int.from_bytes(column[2], "little")
            self._columns.append([None if nulls >> i & 1 else v for i, v in enumerate(values)] if nulls else values)
        return self._columns[index]

    def rows(self) -> Iterator[tuple[Any, ...]]:
        return zip(*map(self.column, range(self._width)), strict=True)


class Session:
    """One session over SASL PLAIN, on 127.0.0.1."""

    def __init__(self, port: int, user: str = "bench") -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb")
        credentials = f"\0{user}\0unused".encode()
        self._socket.sendall(bytes([SASL_START]) + string(b"PLAIN") + bytes([SASL_OK]) + string(credentials))
        if self._input.read(1) != bytes([SASL_COMPLETE]):
            raise ConnectionError("The server refused SASL PLAIN.")
        self._frame()
        self._handle = _handle(self._call(b"OpenSession", field(1, I32, PROTOCOL_V10))[3])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """The server closes the session with its connection."""
        self._input.close()
        self._socket.close()

    def query(self, sql: str) -> Result:
        """All the rows, with text as `str`."""
        operation = self.execute(sql)
        try:
            names = [column[1].decode() for column in self._call(b"GetResultSetMetadata", operation)[2][1]]
            rows = [row for page in self.fetch(operation) for row in page.rows()]
        finally:
            self.close_operation(operation)
        return Result(names, [tuple(map(_text, row)) for row in rows])

    def pages(self, sql: str, rows: int = 10_000) -> Iterator[Page]:
        operation = self.execute(sql)
        try:
            yield from self.fetch(operation, rows)
        finally:
            self.close_operation(operation)

    def execute(self, sql: str, wait: bool = True) -> bytes:
        """Gives the operation's handle."""
        request = self._handle + field(2, STRING, sql.encode()) + field(4, BOOL, not wait)
        operation = self._call(b"ExecuteStatement", request)[2]
        return _handle(operation, field(2, I32, operation[2]) + field(3, BOOL, operation[3]))

    def cancel(self, operation: bytes) -> None:
        self._call(b"CancelOperation", operation)

    def close_operation(self, operation: bytes) -> None:
        self._call(b"CloseOperation", operation)

    def fetch(self, operation: bytes, rows: int = 10_000) -> Iterator[Page]:
        request = operation + field(2, I32, 0) + field(3, I64, rows)
        while page := Page(self._send(b"FetchResults", request)):
            yield page

    def _call(self, method: bytes, request: bytes) -> Struct:
        return _check(self._send(method, request).fields())

    def _send(self, method: bytes, request: bytes) -> Reader:
        """Gives a reader at the first field of the reply."""
        header = CALL + string(method) + bytes(4)
        self._socket.sendall(string(header + field(1, STRUCT, request) + b"\0"))
        reply = Reader(self._frame(), len(header))
        if exception := reply.fields(until=0):
            raise ConnectionError(exception[1].decode())
        return reply

    def _frame(self) -> bytes:
        if len(length := self._input.read(4)) < 4:
            raise ConnectionError("The server closed the connection.")
        return self._input.read(struct.unpack(">i", length)[0])


def _handle(handle: Struct, other_fields: bytes = b"") -> bytes:
    """A session's or an operation's handle, as the first field of a request."""
    identifier = field(1, STRING, handle[1][1]) + field(2, STRING, handle[1][2])
    return field(1, STRUCT, field(1, STRUCT, identifier) + other_fields)


def _check(reply: Struct) -> Struct:
    if reply[1][1] >= ERROR_STATUS:
        raise SqlError(reply[1][5].decode().partition("\n\tat ")[0])
    return reply


def _text(value: Any) -> Any:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
