//! Settings of the process and of the HiveServer2 service.

use std::num::NonZeroUsize;

use super::{Bytes, Millis};

choice!(Authentication: None = "NONE", NoSasl = "NOSASL");
choice!(TransportMode: Binary = "binary");
choice!(Tls: Off = "false");
choice!(ResultFormat: Thrift = "thrift", Arrow = "arrow");

settings! {
    HOST: String = "hive.server2.thrift.bind.host", "127.0.0.1", Server,
        "The address or host name to listen on. 0.0.0.0 and :: both mean every address, IPv4 and IPv6.";
    PORT: u16 = "hive.server2.thrift.port", "10000", Server, "The port to listen on. 0 picks a free one.";
    AUTHENTICATION: Authentication = "hive.server2.authentication", "NONE", Server,
        "NONE or NOSASL. Under either, both kinds of client connect and no password is checked.";
    TRANSPORT_MODE: TransportMode = "hive.server2.transport.mode", "binary", Server, "Only binary is served.";
    TLS: Tls = "hive.server2.use.SSL", "false", Server, "Only false: connections are not encrypted.";
    USER_SUBSTITUTION: bool = "hive.server2.allow.user.substitution", "true", Server,
        "Let a client name the session's user with hive.server2.proxy.user.";
    MAX_MESSAGE_SIZE: Bytes = "hive.server2.thrift.max.message.size", "104857600", Server,
        "The largest request. A larger one closes its connection.";
    LONG_POLLING: Millis = "hive.server2.long.polling.timeout", "5000ms", Server,
        "How long a status call waits for a running statement.";
    DEFAULT_FETCH_SIZE: NonZeroUsize = "hive.server2.thrift.resultset.default.fetch.size", "1000", Session,
        "The rows in a fetch, for JDBC clients that set no fetch size.";
    RESULT_FORMAT: ResultFormat = "kyuubi.operation.result.format", "thrift", Session,
        "`arrow` sends a statement's rows as Arrow batches, which only Kyuubi's JDBC driver reads.";
    HIVE_VERSION: String = "spark.sql.hive.version", "2.3.10", Server,
        "The version of Hive that clients are told. ODBC drivers look for it in SET -v.";
    MAX_PAGE_SIZE: Bytes = "firesteel.server.maxPageSize", "32m", Server,
        "A fetch returns fewer rows than were asked for, but at least one, when they would be larger than about this.";
    SOCKET_TIMEOUT: Millis = "firesteel.server.socketTimeout", "10min", Server,
        "How long a client may take over its handshake, or over reading one reply.";
    DRAIN_TIMEOUT: Millis = "firesteel.server.drainTimeout", "30s", Server,
        "How long statements and fetches may go on after SIGTERM.";
    MAX_CONNECTIONS: NonZeroUsize = "hive.server2.thrift.max.worker.threads", "4096", Server,
        "The most connections at one time. Spark has a thread for each, hence the name.";
    SESSIONS_PER_USER: usize = "hive.server2.limit.connections.per.user", "0", Server,
        "The most sessions of one user. 0 means no limit.";
    SESSIONS_PER_ADDRESS: usize = "hive.server2.limit.connections.per.ipaddress", "0", Server,
        "The most sessions from one address. 0 means no limit.";
    SESSIONS_PER_USER_AND_ADDRESS: usize = "hive.server2.limit.connections.per.user.ipaddress", "0", Server,
        "The most sessions of one user from one address. 0 means no limit.";
    CLOSE_ON_DISCONNECT: bool = "hive.server2.close.session.on.disconnect", "true", Server,
        "Close a session when the last connection that used it ends.";
    CHECK_INTERVAL: Millis = "hive.server2.session.check.interval", "1min", Server,
        "How often to look for idle sessions and operations. 0 means never.";
    IDLE_SESSION_TIMEOUT: Millis = "hive.server2.idle.session.timeout", "7d", Server,
        "Close a session that is unused for this long. 0 means never.";
    IDLE_CHECK_OPERATIONS: bool = "hive.server2.idle.session.check.operation", "true", Server,
        "A session with an open operation is not idle.";
    IDLE_OPERATION_TIMEOUT: Millis = "hive.server2.idle.operation.timeout", "5d", Server,
        "Close an operation that is not running and is unused for this long. 0 means never.";
    PRINT_HEADER: bool = "hive.cli.print.header", "false", Session,
        "`firesteel sql` prints the column names before a script's rows.";
}
