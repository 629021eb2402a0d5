//! Databases, tables, partitions and views.
