//! Settings of the process and of the HiveServer2 service.

settings! {
    PORT: u16 = "hive.server2.thrift.port", "10000", Server, "The port to listen on.";
}
