//! A HiveServer2 session that gives results as text.

use bytes::Bytes;
use firesteel_thrift::hive::*;
use firesteel_thrift::{Header, Limits, Message, MessageKind, Transport, Wire, replies, structs};
use tokio::net::TcpStream;

use crate::Result;

structs! {
    Values<T> { 1 values: Vec<T>, 2 nulls: Bytes }
    Column {
        1 booleans: Values<bool>, 2 bytes: Values<i8>, 3 shorts: Values<i16>, 4 ints: Values<i32>,
        5 longs: Values<i64>, 6 doubles: Values<f64>, 7 strings: Values<String>, 8 binaries: Values<Bytes>,
    }
    RowSet { 3 columns: Vec<Column> }
}

replies! { FetchReply { 3 rows: RowSet } }

/// The server's answer to a statement that fails. Any other error means that the test cannot go on.
#[derive(Debug)]
pub struct Refusal(pub String);

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

pub struct Answer {
    pub names: Vec<String>,
    pub types: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

pub struct Session {
    transport: Transport,
    handle: SessionHandle,
}

impl Session {
    pub async fn open(port: u16, configuration: Properties) -> Result<Self> {
        let socket = TcpStream::connect(("127.0.0.1", port)).await?;
        let transport = Transport::connect(socket, "tester", "unused", Limits::NONE).await?;
        let mut session = Self { transport, handle: SessionHandle::default() };
        let request = OpenSessionRequest { protocol: protocol::V6, user: None, configuration };
        session.handle = session.call::<OpenSessionReply>("OpenSession", &request).await?.session.unwrap_or_default();
        Ok(session)
    }

    async fn call<R: Reply + Default>(&mut self, method: &str, request: &impl Wire) -> Result<R> {
        let header = Header { kind: MessageKind::Call, method: method.to_owned(), sequence: 0 };
        self.transport.send(&header, &Message::call_body(request)).await?;
        let reply: R = self.transport.receive().await?.result()?;
        if reply.status().code >= Status::ERROR {
            return Err(Refusal(reply.status().message.clone().unwrap_or_default()).into());
        }
        Ok(reply)
    }

    pub async fn query(&mut self, sql: &str) -> Result<Answer> {
        let request = ExecuteRequest { session: self.handle.clone(), statement: sql.to_owned(), ..Default::default() };
        let operation = self.call::<OperationReply>("ExecuteStatement", &request).await?.operation.unwrap_or_default();
        let request = OperationRequest { operation };
        let answer = self.answer(&request).await;
        self.call::<StatusReply>("CloseOperation", &request).await?;
        let is_plan = sql.trim_start().get(..7).is_some_and(|word| word.eq_ignore_ascii_case("EXPLAIN"));
        answer.map(|answer| if is_plan { by_line(answer) } else { answer })
    }

    async fn answer(&mut self, request: &OperationRequest) -> Result<Answer> {
        let columns =
            self.call::<SchemaReply>("GetResultSetMetadata", request).await?.schema.unwrap_or_default().columns;
        let names = columns.iter().map(|column| quoted(&column.name)).collect();
        let mut answer = Answer { names, types: columns.iter().map(type_name).collect(), rows: Vec::new() };
        let fetch = FetchRequest { operation: request.operation.clone(), max_rows: 10_000, ..Default::default() };
        loop {
            let page: Vec<_> =
                self.call::<FetchReply>("FetchResults", &fetch).await?.rows.columns.iter().map(cells).collect();
            match page.first().map_or(0, Vec::len) {
                0 => return Ok(answer),
                rows => answer.rows.extend((0..rows).map(|row| page.iter().map(|cells| cells[row].clone()).collect())),
            }
        }
    }
}

/// Gives each line of the text a row, so that a plan can be read.
fn by_line(answer: Answer) -> Answer {
    let lines = answer.rows.iter().flatten().flat_map(|text| text.split("\\n")).filter(|line| !line.is_empty());
    let rows = lines.map(|line| vec![line.to_owned()]).collect();
    Answer { rows, ..answer }
}

fn type_name(column: &ColumnDesc) -> String {
    let primitive = &column.type_desc.types[0].primitive;
    let id = TypeId::ALL.iter().find(|id| **id as i32 == primitive.type_id);
    let name = id.map_or("unknown", |id| id.name()).to_lowercase();
    // In the order of their names: the length, or the precision and the scale.
    let numbers: Vec<_> =
        primitive.qualifiers.by_name.values().filter_map(|value| Some(value.number?.to_string())).collect();
    if numbers.is_empty() { name } else { format!("{name}({})", numbers.join(",")) }
}

/// Only one of a column's lists has values.
fn cells(column: &Column) -> Vec<String> {
    [
        texts(&column.booleans, bool::to_string),
        texts(&column.bytes, i8::to_string),
        texts(&column.shorts, i16::to_string),
        texts(&column.ints, i32::to_string),
        texts(&column.longs, i64::to_string),
        texts(&column.doubles, rounded),
        texts(&column.strings, |text| quoted(text)),
        texts(&column.binaries, |bytes| quoted(&bytes.escape_ascii().to_string())),
    ]
    .concat()
}

fn texts<T>(column: &Values<T>, text: impl Fn(&T) -> String) -> Vec<String> {
    let is_null = |row: usize| column.nulls.get(row / 8).is_some_and(|byte| byte >> (row % 8) & 1 == 1);
    column
        .values
        .iter()
        .enumerate()
        .map(|(row, value)| if is_null(row) { "NULL".into() } else { text(value) })
        .collect()
}

/// To 14 digits, since the last ones depend on the order of a sum.
fn rounded(value: &f64) -> String {
    format!("{:?}", format!("{value:.13e}").parse().ok().filter(|near: &f64| near.is_finite()).unwrap_or(*value))
}

/// Keeps a value on one line, and shows what would be invisible or ambiguous.
fn quoted(text: &str) -> String {
    let escaped: String =
        text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect();
    if matches!(text, "" | "NULL") || escaped.trim() != escaped { format!("'{escaped}'") } else { escaped }
}
