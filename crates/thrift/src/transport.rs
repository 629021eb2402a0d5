//! Messages over a socket: in frames after a SASL PLAIN handshake, or bare, which Hive calls NOSASL.

use std::io::{ErrorKind, Result};

use bytes::Buf;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::scan::{Scanner, VERSION};
use crate::{Header, Limits, Message, invalid, write_bytes};

/// The first byte of each step of the handshake.
const SASL_START: u8 = 1;
const SASL_OK: u8 = 2;
const SASL_BAD: u8 = 3;
const SASL_COMPLETE: u8 = 5;

const MAX_SASL_BYTES: u32 = 64 << 10;

pub struct Transport {
    socket: BufReader<TcpStream>,
    limits: Limits,
    /// The unread bytes of the current frame. `None` without SASL.
    frame_left: Option<usize>,
    /// What has arrived of the next message.
    received: Vec<u8>,
}

impl Transport {
    fn new(socket: TcpStream, limits: Limits) -> Result<Self> {
        socket.set_nodelay(true)?;
        Ok(Self { socket: BufReader::new(socket), limits, frame_left: None, received: Vec::new() })
    }

    /// The server's side. The first byte tells the transports apart. Gives the SASL user, whose password is not checked.
    pub async fn accept(socket: TcpStream, limits: Limits) -> Result<(Self, Option<String>)> {
        let mut transport = Self::new(socket, limits)?;
        let user = match transport.socket.fill_buf().await?.first().copied() {
            None => return Err(ErrorKind::UnexpectedEof.into()),
            Some(SASL_START) => Some(transport.accept_plain().await?),
            Some(first) if first == VERSION[0] => None,
            Some(_) => {
                return Err(invalid("the client speaks neither SASL nor binary Thrift; is it set to HTTP or TLS?"));
            }
        };
        Ok((transport, user))
    }

    async fn accept_plain(&mut self) -> Result<String> {
        let (_, mechanism) = self.read_step().await?;
        if mechanism != "PLAIN" {
            return self
                .refuse(format!("Unsupported mechanism type {mechanism:.40}: connect with PLAIN or NOSASL"))
                .await;
        }
        let (status, credentials) = self.read_step().await?;
        let parts: Vec<_> = credentials.split('\0').collect();
        let (SASL_OK | SASL_COMPLETE, [_identity, user, _password]) = (status, parts.as_slice()) else {
            return self.refuse("The PLAIN message must hold an identity, a user and a password".to_owned()).await;
        };
        self.write_step(SASL_COMPLETE, "").await?;
        self.frame_left = Some(0);
        Ok((*user).to_owned())
    }

    async fn refuse<T>(&mut self, reason: String) -> Result<T> {
        self.write_step(SASL_BAD, &reason).await?;
        // Closing with input unread resets the connection, and the client would lose the reason.
        self.socket.shutdown().await?;
        tokio::io::copy(&mut (&mut self.socket).take(MAX_SASL_BYTES.into()), &mut tokio::io::sink()).await?;
        Err(invalid(reason))
    }

    /// The client's side, with SASL PLAIN.
    pub async fn connect(socket: TcpStream, user: &str, password: &str, limits: Limits) -> Result<Self> {
        let mut transport = Self::new(socket, limits)?;
        transport.write_step(SASL_START, "PLAIN").await?;
        transport.write_step(SASL_OK, &format!("\0{user}\0{password}")).await?;
        match transport.read_step().await? {
            (SASL_COMPLETE, _) => Ok(Self { frame_left: Some(0), ..transport }),
            (_, reason) => Err(std::io::Error::new(ErrorKind::PermissionDenied, reason)),
        }
    }

    async fn read_step(&mut self) -> Result<(u8, String)> {
        let (status, length) = (self.socket.read_u8().await?, self.socket.read_u32().await?);
        if length > MAX_SASL_BYTES {
            return Err(invalid(format!("a SASL message is over the limit of {MAX_SASL_BYTES} bytes")));
        }
        let mut payload = vec![0; length as usize];
        self.socket.read_exact(&mut payload).await?;
        Ok((status, String::from_utf8_lossy(&payload).into_owned()))
    }

    async fn write_step(&mut self, status: u8, payload: &str) -> Result<()> {
        let mut step = vec![status];
        write_bytes(payload.as_bytes(), &mut step);
        self.socket.write_all(&step).await
    }

    /// The next message. Fails with `UnexpectedEof` when the peer has left. Memory grows only as bytes arrive.
    pub async fn receive(&mut self) -> Result<Message> {
        let mut scanner = Scanner::message(self.limits);
        loop {
            if let Some(end) = scanner.advance(&self.received)? {
                let rest = self.received.split_off(end);
                return Message::parse(std::mem::replace(&mut self.received, rest));
            }
            self.read_more().await?;
        }
    }

    async fn read_more(&mut self) -> Result<()> {
        while self.frame_left == Some(0) {
            let length = self.socket.read_u32().await? as usize;
            self.limits.check_size(length)?;
            self.frame_left = Some(length);
        }
        let arrived = self.socket.fill_buf().await?;
        let length = arrived.len().min(self.frame_left.unwrap_or(usize::MAX));
        if length == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.received.extend_from_slice(&arrived[..length]);
        self.socket.consume(length);
        self.frame_left = self.frame_left.map(|left| left - length);
        Ok(())
    }

    /// Sends a message without copying its `body`, which is an encoded struct.
    pub async fn send(&mut self, header: &Header, body: &[u8]) -> Result<()> {
        let mut head = Vec::with_capacity(64);
        header.write(&mut head);
        let length = head.len() + body.len();
        Limits::NONE.check_size(length)?;
        let frame = (length as u32).to_be_bytes();
        let frame = if self.frame_left.is_some() { frame.as_slice() } else { &[] };
        let mut message = Buf::chain(Buf::chain(frame, head.as_slice()), body);
        self.socket.write_all_buf(&mut message).await
    }

    /// Returns if the peer leaves before it sends anything more. Reads nothing, so it may be dropped at any time.
    pub async fn hung_up(&mut self) {
        if self.socket.fill_buf().await.is_ok_and(|arrived| !arrived.is_empty()) {
            std::future::pending().await
        }
    }
}
