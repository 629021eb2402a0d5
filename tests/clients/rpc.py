"""TCLIService call by call, through the stubs that Thrift generated for PyHive."""

import struct

from TCLIService import TCLIService
from TCLIService import ttypes as T
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport import TSocket, TTransport

State = T.TOperationState
NEXT, PRIOR, FIRST = T.TFetchOrientation.FETCH_NEXT, T.TFetchOrientation.FETCH_PRIOR, T.TFetchOrientation.FETCH_FIRST


class Refused(Exception):
    def __init__(self, status):
        super().__init__(status.errorMessage)
        self.sqlstate = status.sqlState


def sasl_step(status, payload):
    return struct.pack(">BI", status, len(payload)) + payload


def values(column):
    (filled,) = filter(None, vars(column).values())
    nulls = int.from_bytes(filled.nulls, "little")
    return [None if nulls >> row & 1 else value for row, value in enumerate(filled.values)]


def rows_of(results):
    return list(zip(*map(values, results.columns), strict=True))


class Connection:
    """With SASL PLAIN, or with NOSASL where `user` is None."""

    def __init__(self, port, user="tester", host="127.0.0.1"):
        self.socket = TSocket.TSocket(host, port)
        self.socket.setTimeout(60_000)
        self.socket.open()
        if user is None:
            transport = TTransport.TBufferedTransport(self.socket)
        else:
            self.socket.write(sasl_step(1, b"PLAIN") + sasl_step(2, f"\0{user}\0secret".encode()))
            assert self.socket.readAll(5) == sasl_step(5, b"")
            transport = TTransport.TFramedTransport(self.socket)
        self.stub = TCLIService.Client(TBinaryProtocol(transport))
        self.session = None

    def call(self, method, *arguments, **named):
        reply = getattr(self.stub, method)(getattr(T, f"T{method}Req")(*arguments, **named))
        reply.validate()
        if reply.status.statusCode != T.TStatusCode.SUCCESS_STATUS:
            raise Refused(reply.status)
        return reply

    def open(self, protocol=9, username=None, configuration=None):
        self.opened = self.call("OpenSession", protocol, username, None, configuration)
        self.session = self.opened.sessionHandle
        return self

    def execute(self, sql, **options):
        return self.call("ExecuteStatement", self.session, sql, **options).operationHandle

    def status(self, operation):
        return self.call("GetOperationStatus", operation)

    def fetch(self, operation, rows=1000, orientation=NEXT):
        return rows_of(self.call("FetchResults", operation, orientation, rows).results)

    def fetch_all(self, operation, rows=1000):
        return [row for page in iter(lambda: self.fetch(operation, rows), []) for row in page]

    def query(self, sql, **options):
        operation = self.execute(sql, **options)
        rows = self.fetch_all(operation)
        self.call("CloseOperation", operation)
        return rows

    def setting(self, key):
        return self.query(f"SET {key}")[0][1]

    def listing(self, method, *arguments):
        """The rows of a metadata call, as dicts."""
        operation = self.call(method, self.session, *arguments).operationHandle
        names = [column.columnName for column in self.call("GetResultSetMetadata", operation).schema.columns]
        return [dict(zip(names, row, strict=True)) for row in self.fetch_all(operation)]

    def vanish(self):
        self.socket.close()


def connect(server, **options):
    return Connection(server.port).open(**options)


def is_open(server, session):
    """Asks on a connection of its own, which then ends."""
    probe = Connection(server.port)
    try:
        return bool(probe.call("GetInfo", session, 13))
    except Refused:
        return False
    finally:
        probe.vanish()
