//! One socket: reads calls, hands each to the service, and writes its reply.

use std::io::{ErrorKind, Result};
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use firesteel_common::settings::server::{MAX_CONNECTIONS, MAX_MESSAGE_SIZE, SOCKET_TIMEOUT};
use firesteel_thrift::hive::{OperationType, Reply, Status, StatusReply};
use firesteel_thrift::{Exception, Header, Limits, Message, MessageKind, Transport, Wire};
use futures::FutureExt;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use crate::metadata;
use crate::service::{Client, Failure, Service};

/// The most items in a list or a map of a request.
const MAX_ITEMS: usize = 100_000;

/// How long a connection over the limit is kept, to tell the client why it is refused.
const REFUSAL_TIME: Duration = Duration::from_secs(2);

/// Whatever goes wrong here ends this connection only. Without a `place`, the server is full.
pub async fn run(socket: TcpStream, peer: SocketAddr, service: Arc<Service>, place: Option<OwnedSemaphorePermit>) {
    let limits = Limits { message_bytes: service.settings.get(&MAX_MESSAGE_SIZE).0 as usize, items: MAX_ITEMS };
    let outcome = match place {
        Some(_) => serve(socket, limits, peer, service).await,
        None => within(REFUSAL_TIME, refuse(socket, limits, &service)).await,
    };
    match outcome {
        Err(error)
            if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::TimedOut | ErrorKind::QuotaExceeded) =>
        {
            tracing::warn!("Closed the connection from {peer}: {error}");
        }
        _ => tracing::debug!("The connection from {peer} has ended"),
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(limit, work).await?
}

async fn serve(socket: TcpStream, limits: Limits, peer: SocketAddr, service: Arc<Service>) -> Result<()> {
    let patience = service.settings.get(&SOCKET_TIMEOUT).0.unwrap_or(Duration::MAX);
    let (mut transport, sasl_user) = within(patience, Transport::accept(socket, limits)).await?;
    let mut client = Client::new(service, sasl_user, peer.ip());
    loop {
        let call = transport.receive().await?;
        let (kind, body) = tokio::select! {
            biased;
            answer = AssertUnwindSafe(answer(&mut client, &call)).catch_unwind() => answer.unwrap_or_else(|_| Ok(panicked()))?,
            () = transport.hung_up() => return Ok(()),
        };
        within(patience, transport.send(&Header { kind, ..call.header }, &body)).await?;
    }
}

async fn refuse(socket: TcpStream, limits: Limits, service: &Service) -> Result<()> {
    let (key, limit) = (MAX_CONNECTIONS.row.key, service.settings.get(&MAX_CONNECTIONS));
    let reason = format!("The server has reached {key}={limit} connections. Try again later, or raise it.");
    let (mut transport, _) = Transport::accept(socket, limits).await?;
    let call = transport.receive().await?;
    let (kind, body) = exception(Exception::INTERNAL_ERROR, reason.clone());
    transport.send(&Header { kind, ..call.header }, &body).await?;
    Err(std::io::Error::new(ErrorKind::QuotaExceeded, reason))
}

async fn answer(client: &mut Client, call: &Message) -> Result<(MessageKind, Vec<u8>)> {
    use OperationType::*;
    let body = match call.header.method.as_str() {
        "GetOperationStatus" => reply(client.operation_status(call.argument()?).await),
        "FetchResults" => client.fetch(call.argument()?).await.unwrap_or_else(failed::<StatusReply>),
        "ExecuteStatement" => reply(client.execute(call.argument()?).await),
        "GetResultSetMetadata" => reply(client.result_schema(call.argument()?).await),
        "CancelOperation" => reply(client.cancel_operation(call.argument()?)),
        "CloseOperation" => reply(client.close_operation(call.argument()?)),
        "GetLog" => reply(client.log(call.argument()?)),
        "GetQueryId" => Message::reply_body(&client.query_id(call.argument()?)),
        "OpenSession" => reply(client.open_session(call.argument()?).await),
        "CloseSession" => reply(client.close_session(call.argument()?)),
        "GetInfo" => reply(client.info(call.argument()?)),
        "SetClientInfo" => reply(client.keep_alive(call.argument()?)),
        "GetTypeInfo" => reply(client.list(GetTypeInfo, call.argument()?, metadata::types).await),
        "GetCatalogs" => reply(client.list(GetCatalogs, call.argument()?, metadata::catalogs).await),
        "GetSchemas" => reply(client.list(GetSchemas, call.argument()?, metadata::schemas).await),
        "GetTables" => reply(client.list(GetTables, call.argument()?, metadata::tables).await),
        "GetTableTypes" => reply(client.list(GetTableTypes, call.argument()?, metadata::table_types).await),
        "GetColumns" => reply(client.list(GetColumns, call.argument()?, metadata::columns).await),
        "GetFunctions" => reply(client.list(GetFunctions, call.argument()?, metadata::functions).await),
        "GetPrimaryKeys" => reply(client.list(Unknown, call.argument()?, metadata::primary_keys).await),
        "GetCrossReference" => reply(client.list(Unknown, call.argument()?, metadata::foreign_keys).await),
        method @ ("GetDelegationToken"
        | "CancelDelegationToken"
        | "RenewDelegationToken"
        | "UploadData"
        | "DownloadData") => failed::<StatusReply>(firesteel_common::Error::unsupported(method).into()),
        method => return Ok(exception(Exception::UNKNOWN_METHOD, format!("Invalid method name: '{method:.100}'"))),
    };
    Ok((MessageKind::Reply, body))
}

fn reply<R: Reply>(outcome: std::result::Result<R, Failure>) -> Vec<u8> {
    outcome.map_or_else(failed::<R>, |reply| Message::reply_body(&reply))
}

fn failed<R: Reply>(failure: Failure) -> Vec<u8> {
    let (sqlstate, message) = (Some(failure.sqlstate.to_owned()), Some(failure.message));
    Message::reply_body(&R::failed(Status { code: Status::ERROR, notes: None, sqlstate, error_code: Some(0), message }))
}

/// The call fails, and its session goes on.
fn panicked() -> (MessageKind, Vec<u8>) {
    exception(Exception::INTERNAL_ERROR, "Firesteel failed on this call. The server's log says where.".to_owned())
}

fn exception(code: i32, message: String) -> (MessageKind, Vec<u8>) {
    let mut body = Vec::new();
    Exception { message, code }.write(&mut body);
    (MessageKind::Exception, body)
}
