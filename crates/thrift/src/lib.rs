//! Thrift messages and SASL transports.
