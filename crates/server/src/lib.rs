//! The HiveServer2 service.
