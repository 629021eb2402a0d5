//! The messages of HiveServer2's TCLIService. Requests and replies of one shape share a struct.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::{Wire, structs};

pub type Properties = BTreeMap<String, String>;

/// TProtocolVersion, which counts from zero.
pub mod protocol {
    pub const V1: i32 = 0;
    /// The first with results in columns, not rows.
    pub const V6: i32 = 5;
    pub const V11: i32 = 10;
}

/// TOperationState.
pub mod state {
    pub const RUNNING: i32 = 1;
    pub const FINISHED: i32 = 2;
    pub const CANCELLED: i32 = 3;
    pub const ERROR: i32 = 5;
    pub const TIMED_OUT: i32 = 8;
}

/// TFetchOrientation.
pub mod orientation {
    pub const NEXT: i32 = 0;
    pub const PRIOR: i32 = 1;
    pub const FIRST: i32 = 4;
}

/// TGetInfoType.
pub mod info {
    pub const SERVER_NAME: i32 = 13;
    pub const DBMS_NAME: i32 = 17;
    pub const DBMS_VERSION: i32 = 18;
    pub const ODBC_KEYWORDS: i32 = 10006;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationType {
    ExecuteStatement = 0,
    GetTypeInfo = 1,
    GetCatalogs = 2,
    GetSchemas = 3,
    GetTables = 4,
    GetTableTypes = 5,
    GetColumns = 6,
    GetFunctions = 7,
    Unknown = 8,
}

/// TTypeId: each type's id and its name.
macro_rules! type_ids {
    ($($variant:ident = $id:literal $name:literal),+ $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum TypeId { $($variant = $id),+ }

        impl TypeId {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }
        }
    };
}

type_ids! {
    Void = 16 "VOID", Boolean = 0 "BOOLEAN", String = 7 "STRING", Binary = 9 "BINARY", TinyInt = 1 "TINYINT",
    SmallInt = 2 "SMALLINT", Int = 3 "INT", BigInt = 4 "BIGINT", Float = 5 "FLOAT", Double = 6 "DOUBLE",
    Decimal = 15 "DECIMAL", Date = 17 "DATE", Timestamp = 8 "TIMESTAMP", Array = 10 "ARRAY", Map = 11 "MAP",
    Struct = 12 "STRUCT", Char = 19 "CHAR", Varchar = 18 "VARCHAR", IntervalYearMonth = 20 "INTERVAL_YEAR_MONTH",
    IntervalDayTime = 21 "INTERVAL_DAY_TIME",
}

structs! {
    /// The default is success.
    Status {
        1 code: i32, 2 notes: Option<Vec<String>>, 3 sqlstate: Option<String>, 4 error_code: Option<i32>,
        5 message: Option<String>,
    }
    #[derive(Eq, Hash)]
    HandleId { 1 guid: Bytes, 2 secret: Bytes }
    SessionHandle { 1 id: HandleId }
    OperationHandle { 1 id: HandleId, 2 operation_type: i32, 3 has_result_set: bool }

    TableSchema { 1 columns: Vec<ColumnDesc> }
    ColumnDesc { 1 name: String, 2 type_desc: TypeDesc, 3 position: i32, 4 comment: String }
    TypeDesc { 1 types: Vec<TypeEntry> }
    /// Spark describes every type, nested ones too, as a primitive.
    TypeEntry { 1 primitive: PrimitiveType }
    PrimitiveType { 1 type_id: i32, 2 qualifiers: TypeQualifiers }
    TypeQualifiers { 1 by_name: BTreeMap<String, TypeQualifier> }
    TypeQualifier { 1 number: Option<i32>, 2 text: Option<String> }
    InfoValue { 1 text: String }

    OpenSessionRequest { 1 protocol: i32, 2 user: Option<String>, 4 configuration: Properties }
    SessionRequest { 1 session: SessionHandle }
    InfoRequest { 1 session: SessionHandle, 2 info_type: i32 }
    ExecuteRequest {
        1 session: SessionHandle, 2 statement: String, 3 overlay: Properties, 4 run_async: bool, 5 timeout_seconds: i64,
    }
    /// GetSchemas has no `name` pattern. That of GetFunctions is a function's.
    NamesRequest { 1 session: SessionHandle, 3 schema: Option<String>, 4 name: Option<String> }
    TablesRequest { 1 session: SessionHandle, 3 schema: Option<String>, 4 table: Option<String>, 5 types: Vec<String> }
    ColumnsRequest {
        1 session: SessionHandle, 3 schema: Option<String>, 4 table: Option<String>, 5 column: Option<String>,
    }
    OperationRequest { 1 operation: OperationHandle }
    FetchRequest { 1 operation: OperationHandle, 2 orientation: i32, 3 max_rows: i64, 4 fetch_type: i16 }

    /// The one reply with no status.
    QueryIdReply { 1 query_id: String }
}

impl Status {
    pub const ERROR: i32 = 3;
}

impl FetchRequest {
    /// The `fetch_type` that asks for the operation's log.
    pub const LOG: i16 = 1;
}

/// A reply whose first field is a [`Status`].
pub trait Reply: Wire {
    /// Clients check for the other required fields even then, so those have their defaults.
    fn failed(status: Status) -> Self;
    fn status(&self) -> &Status;
}

/// Declares structs that are a [`Reply`], by their fields after the status.
#[macro_export]
macro_rules! replies {
    ($($(#[$meta:meta])* $name:ident { $($id:literal $field:ident: $kind:ty),* $(,)? })+) => {$(
        $crate::structs! { $(#[$meta])* $name { 1 status: $crate::hive::Status, $($id $field: $kind),* } }

        impl $crate::hive::Reply for $name {
            fn failed(status: $crate::hive::Status) -> Self {
                Self { status, $($field: Default::default()),* }
            }

            fn status(&self) -> &$crate::hive::Status {
                &self.status
            }
        }
    )+};
}

replies! {
    /// Also a failed FetchResults. One that succeeds is encoded straight from its arrays.
    StatusReply {}
    OpenSessionReply { 2 protocol: i32, 3 session: Option<SessionHandle>, 4 configuration: Properties }
    InfoReply { 2 value: InfoValue }
    OperationReply { 2 operation: Option<OperationHandle> }
    OperationStatusReply {
        2 state: Option<i32>, 3 sqlstate: Option<String>, 4 error_code: Option<i32>, 5 message: Option<String>,
        9 has_result_set: Option<bool>,
    }
    SchemaReply { 2 schema: Option<TableSchema> }
    LogReply { 2 log: String }
}
