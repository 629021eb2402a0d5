//! What each call of TCLIService does.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use firesteel_common::settings::Zone;
use firesteel_common::settings::server::{
    CLOSE_ON_DISCONNECT, DEFAULT_FETCH_SIZE, LONG_POLLING, MAX_PAGE_SIZE, USER_SUBSTITUTION,
};
use firesteel_common::{CATALOG, DataType, Error, Field, SPARK_VERSION, Settings, error, same_name};
use firesteel_engine::{Engine, Options, Session, State};
use firesteel_syntax::keywords;
use firesteel_thrift::hive::*;

use crate::handles::{ClientSession, Handles, LastUse, display_id, new_id};
use crate::metadata::{self, Listing};
use crate::operation::{ClientOperation, Source};
use crate::rowset::{Layout, Rows, Shape};
use crate::{kyuubi, schema};

const PROXY_USER: &str = "hive.server2.proxy.user";

/// What all connections share.
pub struct Service {
    engine: Arc<Engine>,
    pub settings: Settings,
    pub handles: Handles,
    pub draining: AtomicBool,
    long_poll: Duration,
    max_page_bytes: usize,
}

impl Service {
    pub fn new(engine: Arc<Engine>, settings: Settings) -> Self {
        Self {
            engine,
            handles: Handles::default(),
            draining: AtomicBool::new(false),
            long_poll: settings.get(&LONG_POLLING).0.unwrap_or_default(),
            max_page_bytes: settings.get(&MAX_PAGE_SIZE).0 as usize,
            settings,
        }
    }
}

/// An error as the client is told it.
pub struct Failure {
    pub message: String,
    pub sqlstate: &'static str,
}

type Result<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { message: error.to_string(), sqlstate: error.sqlstate() }
    }
}

impl Failure {
    fn of_query(error: Error) -> Self {
        Self { message: format!("Error running query: {error}"), sqlstate: error.sqlstate() }
    }
}

/// The service as one connection sees it. A session lives as long as any connection that has used it.
pub struct Client {
    service: Arc<Service>,
    sasl_user: Option<String>,
    address: IpAddr,
    sessions: Vec<Weak<ClientSession>>,
}

impl Drop for Client {
    fn drop(&mut self) {
        for session in self.sessions.iter().filter_map(Weak::upgrade) {
            let was_last = session.connections.fetch_sub(1, Ordering::Relaxed) == 1;
            if was_last && self.service.settings.get(&CLOSE_ON_DISCONNECT) {
                self.service.handles.close_session(&session.id);
            }
        }
    }
}

impl Client {
    pub fn new(service: Arc<Service>, sasl_user: Option<String>, address: IpAddr) -> Self {
        Self { service, sasl_user, address, sessions: Vec::new() }
    }

    fn attach(&mut self, session: &Arc<ClientSession>) {
        if !self.sessions.iter().any(|known| known.as_ptr() == Arc::as_ptr(session)) {
            self.sessions.retain(|known| known.strong_count() > 0);
            self.sessions.push(Arc::downgrade(session));
            session.connections.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn session(&mut self, handle: &SessionHandle) -> Result<Arc<ClientSession>> {
        Ok(self.service.handles.session(&handle.id).inspect(|session| self.attach(session))?)
    }

    fn operation(&mut self, handle: &OperationHandle) -> Result<Arc<ClientOperation>> {
        Ok(self.service.handles.operation(&handle.id).inspect(|operation| self.attach(&operation.owner))?)
    }

    fn check_not_draining(&self) -> Result<()> {
        match self.service.draining.load(Ordering::Relaxed) {
            true => Err(error!("SERVER_STOPPING", "The server is stopping. Connect again once it is back.").into()),
            false => Ok(()),
        }
    }

    pub async fn open_session(&mut self, mut request: OpenSessionRequest) -> Result<OpenSessionReply> {
        self.check_not_draining()?;
        let user = self.session_user(&mut request)?;
        if let Some(catalog) = request.configuration.remove("use:catalog").filter(|name| !same_name(name, CATALOG)) {
            return Err(error!("CATALOG_NOT_FOUND", "There is no catalog `{catalog}`. Use {CATALOG}.").into());
        }
        let database = request.configuration.remove("use:database").filter(|name| !name.is_empty());
        let as_in_set = |(key, value): (String, _)| (key.strip_prefix("set:").unwrap_or(&key).to_owned(), value);
        let settings: Vec<_> = request.configuration.into_iter().map(as_in_set).collect();
        let session = Arc::new(ClientSession {
            id: new_id(),
            engine: self.service.engine.open_session(&user, &settings, database.as_deref()).await?,
            protocol: request.protocol.clamp(protocol::V1, protocol::V11),
            user,
            address: self.address,
            connections: AtomicUsize::new(0),
            last_use: LastUse::now(),
        });
        self.service.handles.add_session(session.clone(), &self.service.settings)?;
        self.attach(&session);
        tracing::debug!("Opened session {} for {} at {}", display_id(&session.id), session.user, self.address);
        // Hive JDBC 4 does not connect without this key.
        let fetch_size = session.engine.settings().get(&DEFAULT_FETCH_SIZE).to_string();
        Ok(OpenSessionReply {
            status: Status::default(),
            protocol: session.protocol,
            session: Some(SessionHandle { id: session.id.clone() }),
            configuration: [(DEFAULT_FETCH_SIZE.row.key.to_owned(), fetch_size)].into(),
        })
    }

    fn session_user(&self, request: &mut OpenSessionRequest) -> Result<String> {
        let proxy = request.configuration.remove(PROXY_USER);
        if proxy.is_some() && !self.service.settings.get(&USER_SUBSTITUTION) {
            let key = USER_SUBSTITUTION.row.key;
            return Err(error!("UNSUPPORTED_FEATURE", "{key} is false, so connect without {PROXY_USER}.").into());
        }
        let mut names = [proxy, self.sasl_user.clone(), request.user.take()].into_iter().flatten();
        Ok(names.find(|name| !name.is_empty()).unwrap_or_else(|| "anonymous".to_owned()))
    }

    pub fn close_session(&mut self, request: SessionRequest) -> Result<StatusReply> {
        let session = self.session(&request.session)?;
        self.service.handles.close_session(&session.id);
        Ok(StatusReply::default())
    }

    /// SetClientInfo names the client's application, which nothing here shows.
    pub fn keep_alive(&mut self, request: SessionRequest) -> Result<StatusReply> {
        self.session(&request.session).map(|_| StatusReply::default())
    }

    pub fn info(&mut self, request: InfoRequest) -> Result<InfoReply> {
        self.session(&request.session)?;
        let text = match request.info_type {
            info::SERVER_NAME | info::DBMS_NAME => "Spark SQL".to_owned(),
            info::DBMS_VERSION => SPARK_VERSION.to_owned(),
            info::ODBC_KEYWORDS => keywords(&self.service.settings).map(|(word, _)| word).collect::<Vec<_>>().join(","),
            other => return Err(Error::unsupported(format_args!("GetInfo of type {other}")).into()),
        };
        Ok(InfoReply { status: Status::default(), value: InfoValue { text } })
    }

    pub async fn execute(&mut self, mut request: ExecuteRequest) -> Result<OperationReply> {
        let session = self.session(&request.session)?;
        self.check_not_draining()?;
        let sql = kyuubi::statement(&mut request.overlay).unwrap_or(request.statement);
        let shape = kyuubi::shape(&session, &request.overlay)?;
        let seconds = u64::try_from(request.timeout_seconds).ok().filter(|seconds| *seconds > 0);
        let options =
            Options { overlay: request.overlay.into_iter().collect(), timeout: seconds.map(Duration::from_secs) };
        let source = Source::Statement(session.engine.execute(sql, options));
        let (operation, reply) = self.register(session, OperationType::ExecuteStatement, source, shape)?;
        if !request.run_async {
            let mut unclaimed = Unclaimed { handles: &self.service.handles, operation: Some(&operation) };
            finished(&operation).await?;
            unclaimed.operation = None;
        }
        Ok(reply)
    }

    /// A metadata call. It reads the catalog, so it leaves the network thread.
    pub async fn list<R: metadata::Request>(
        &mut self,
        kind: OperationType,
        request: R,
        list: fn(&Session, &R) -> firesteel_common::Result<Listing>,
    ) -> Result<OperationReply> {
        let session = self.session(request.session())?;
        let engine = session.engine.clone();
        let listing = tokio::task::spawn_blocking(move || list(&engine, &request)).await.map_err(Error::from)??;
        let shape = Shape::of(session.protocol);
        Ok(self.register(session, kind, Source::Listing(Arc::new(listing)), shape)?.1)
    }

    fn register(
        &self,
        session: Arc<ClientSession>,
        kind: OperationType,
        source: Source,
        shape: Shape,
    ) -> Result<(Arc<ClientOperation>, OperationReply)> {
        let operation = Arc::new(ClientOperation::new(session, source, shape));
        self.service.handles.add_operation(operation.clone())?;
        let handle = OperationHandle { id: operation.id.clone(), operation_type: kind as i32, has_result_set: true };
        Ok((operation, OperationReply { status: Status::default(), operation: Some(handle) }))
    }

    pub async fn operation_status(&mut self, request: OperationRequest) -> Result<OperationStatusReply> {
        let operation = self.operation(&request.operation)?;
        let mut now = operation.source.state();
        if now == State::Running {
            now = tokio::time::timeout(self.service.long_poll, operation.source.wait()).await.unwrap_or(now);
        }
        let code = match now {
            State::Running => state::RUNNING,
            State::Finished => state::FINISHED,
            State::Cancelled => state::CANCELLED,
            State::TimedOut => state::TIMED_OUT,
            State::Failed(_) => state::ERROR,
        };
        let (message, sqlstate) =
            now.error().map(Failure::of_query).map(|failure| (failure.message, failure.sqlstate.to_owned())).unzip();
        Ok(OperationStatusReply {
            status: Status::default(),
            state: Some(code),
            error_code: message.is_some().then_some(0),
            sqlstate,
            message,
            has_result_set: Some(true),
        })
    }

    pub async fn result_schema(&mut self, request: OperationRequest) -> Result<SchemaReply> {
        let operation = self.operation(&request.operation)?;
        finished(&operation).await?;
        let status = Status { notes: Some(kyuubi::format_notes(operation.shape)), ..Status::default() };
        Ok(SchemaReply { status, schema: Some(schema::describe(&operation.source.columns(), operation.shape)) })
    }

    /// Gives the encoded body of the reply. Hue asks for -1 rows to mean all.
    pub async fn fetch(&mut self, request: FetchRequest) -> Result<Vec<u8>> {
        let operation = self.operation(&request.operation)?;
        let max_rows = usize::try_from(request.max_rows).unwrap_or(usize::MAX);
        if request.fetch_type == FetchRequest::LOG {
            let lines = operation.fetch_log(request.orientation == orientation::FIRST, max_rows);
            return Ok(encode_log(lines, operation.owner.protocol)?);
        }
        finished(&operation).await?;
        operation.fetch(request.orientation, max_rows, self.service.max_page_bytes).await.map_err(Failure::of_query)
    }

    /// Impala's call, which impyla makes.
    pub fn log(&mut self, request: OperationRequest) -> Result<LogReply> {
        Ok(LogReply { status: Status::default(), log: self.operation(&request.operation)?.log().join("\n") })
    }

    pub fn query_id(&self, request: OperationRequest) -> QueryIdReply {
        QueryIdReply { query_id: display_id(&request.operation.id).to_string() }
    }

    pub fn cancel_operation(&mut self, request: OperationRequest) -> Result<StatusReply> {
        self.operation(&request.operation)?.source.statement().inspect(|statement| statement.cancel());
        Ok(StatusReply::default())
    }

    pub fn close_operation(&mut self, request: OperationRequest) -> Result<StatusReply> {
        let operation = self.operation(&request.operation)?;
        self.service.handles.close_operation(&operation);
        Ok(StatusReply::default())
    }
}

/// Closes an operation whose handle never reaches the client, because it fails or the client leaves first.
struct Unclaimed<'a> {
    handles: &'a Handles,
    operation: Option<&'a ClientOperation>,
}

impl Drop for Unclaimed<'_> {
    fn drop(&mut self) {
        if let Some(operation) = self.operation {
            self.handles.close_operation(operation);
        }
    }
}

async fn finished(operation: &ClientOperation) -> Result<()> {
    operation.source.wait().await.error().map_or(Ok(()), |error| Err(Failure::of_query(error)))
}

fn encode_log(lines: Vec<String>, protocol: i32) -> firesteel_common::Result<Vec<u8>> {
    let column = Field::new("operation_log", DataType::String);
    let batch = RecordBatch::try_from_iter([(&column.name, Arc::new(StringViewArray::from(lines)) as ArrayRef)])?;
    Layout::new(&[column], Zone::UTC, Shape::of(protocol)).encode(&Rows {
        start: 0,
        batches: vec![batch],
        size: 0,
        cut_short: false,
    })
}
