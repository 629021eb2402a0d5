//! Listens for clients, and drains when told to stop.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use firesteel_common::settings::server::{CHECK_INTERVAL, DRAIN_TIMEOUT, HOST, MAX_CONNECTIONS, PORT};
use firesteel_common::{Error, Result, Settings, bail, error};
use firesteel_engine::Engine;
use socket2::{Domain, Socket, TcpKeepalive, Type};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::connection;
use crate::service::Service;

const BACKLOG: i32 = 4096;

/// With these, a host that vanishes without a word is noticed in about two minutes.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(10));

/// The sockets are bound first, so that a taken port stops the start before anything is made on disk.
pub struct Server {
    settings: Settings,
    listeners: Vec<TcpListener>,
    port: u16,
}

impl Server {
    /// Binds every address of the host that this machine has.
    pub fn bind(settings: &Settings) -> Result<Self> {
        let (host, mut port) = (host(settings), settings.get(&PORT));
        let mut listeners = Vec::new();
        for ip in addresses(&host)? {
            let address = SocketAddr::new(ip, port);
            match listen(address) {
                Ok(listener) => {
                    port = listener.local_addr()?.port();
                    listeners.push(listener);
                }
                Err(error) if matches!(error.kind(), ErrorKind::AddrInUse | ErrorKind::PermissionDenied) => {
                    return Err(port_refused(address, &error));
                }
                Err(error) => tracing::debug!("Not listening on {address}: {error}"),
            }
        }
        if listeners.is_empty() {
            let key = HOST.row.key;
            bail!("IO_ERROR", "{host} is not an address of this machine. Give one with --hiveconf {key}=HOST.");
        }
        Ok(Self { settings: settings.clone(), listeners, port })
    }

    pub fn jdbc_url(&self) -> String {
        let host = match host(&self.settings) {
            host if is_wildcard(&host) => "localhost".to_owned(),
            host if host.contains(':') => format!("[{host}]"),
            host => host,
        };
        format!("jdbc:hive2://{host}:{}/default", self.port)
    }

    /// Serves until `stop` ends. Then it takes no new connection or statement, lets the work in hand finish, and closes
    /// every session.
    pub async fn serve(self, engine: Arc<Engine>, stop: impl Future<Output = ()>) {
        let service = Arc::new(Service::new(engine, self.settings));
        let places = Arc::new(Semaphore::new(service.settings.get(&MAX_CONNECTIONS).get().min(Semaphore::MAX_PERMITS)));
        let mut tasks = JoinSet::new();
        for listener in self.listeners {
            tasks.spawn(accept(listener, service.clone(), places.clone()));
        }
        tasks.spawn(expire(service.clone()));
        stop.await;
        service.draining.store(true, Ordering::Relaxed);
        tasks.shutdown().await;
        let patience = service.settings.get(&DRAIN_TIMEOUT).0.unwrap_or_default();
        if tokio::time::timeout(patience, work_in_hand(&service)).await.is_err() {
            tracing::warn!("Cancelling the work that has outlasted {}", DRAIN_TIMEOUT.row.key);
        }
        service.handles.close_all();
    }
}

fn host(settings: &Settings) -> String {
    settings.get(&HOST).trim().trim_matches(['[', ']']).to_owned()
}

fn is_wildcard(host: &str) -> bool {
    host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified())
}

/// As in Java, either wildcard means both IPv4 and IPv6.
fn addresses(host: &str) -> Result<Vec<IpAddr>> {
    if is_wildcard(host) {
        return Ok(vec![Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()]);
    }
    let found = (host, 0).to_socket_addrs().map_err(|cause| {
        error!("IO_ERROR", "The host '{host}' is unknown ({cause}). Give one with --hiveconf {}=HOST.", HOST.row.key)
    })?;
    let mut addresses: Vec<_> = found.map(|address| address.ip()).collect();
    addresses.sort();
    addresses.dedup();
    Ok(addresses)
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    // Accepted sockets inherit it.
    socket.set_tcp_keepalive(&KEEPALIVE)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

fn port_refused(address: SocketAddr, error: &std::io::Error) -> Error {
    let cause = match error.kind() {
        ErrorKind::AddrInUse => "the port is taken. Stop what listens there, or choose",
        _ => "this user may not use the port. Choose",
    };
    error!("IO_ERROR", "Cannot listen on {address}: {cause} another with --hiveconf {}=PORT.", PORT.row.key)
}

async fn accept(listener: TcpListener, service: Arc<Service>, places: Arc<Semaphore>) {
    loop {
        match listener.accept().await {
            Ok((socket, peer)) => {
                let place = places.clone().try_acquire_owned().ok();
                tokio::spawn(connection::run(socket, peer, service.clone(), place));
            }
            Err(error) => {
                // Most likely out of descriptors, which the next attempt would be too.
                tracing::warn!("Cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn expire(service: Arc<Service>) {
    while let Some(interval) = service.settings.get(&CHECK_INTERVAL).0 {
        tokio::time::sleep(interval).await;
        service.handles.close_idle(&service.settings);
    }
}

async fn work_in_hand(service: &Service) {
    while service.handles.operations().iter().any(|operation| operation.is_in_use()) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_wildcard_means_both_families() {
        for host in ["0.0.0.0", "::"] {
            let found: Vec<_> = addresses(host).unwrap().iter().map(IpAddr::to_string).collect();
            assert_eq!(found, ["0.0.0.0", "::"]);
        }
    }
}
