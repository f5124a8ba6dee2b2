//! TCP connections that can say how far an upload has got.
//!
//! A write only fills the kernel's buffer, which can hold a whole batch. What counts is what the peer has taken.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Uri;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tower_service::Service;

use super::uplink::Reading;

const KEEPALIVE: Duration = Duration::from_secs(15);

/// A request finds its connection's meter among the connection's extras.
#[derive(Clone)]
pub struct Meter(Arc<Mutex<MeterState>>);

struct MeterState {
    /// It is `None` once the connection has closed.
    stream: Option<TcpStream>,
    written_bytes: u64,
    is_write_blocked: bool,
}

impl Meter {
    pub fn read(&self) -> Reading {
        let state = self.0.lock();
        let queued = state.stream.as_ref().map_or(0, unacknowledged_bytes);
        Reading {
            taken_bytes: state.written_bytes.saturating_sub(queued),
            has_more: queued > 0 || state.is_write_blocked,
        }
    }

    fn poll<T>(&self, work: impl FnOnce(Pin<&mut TcpStream>) -> Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        work(Pin::new(self.0.lock().stream.as_mut().expect("only a drop takes the stream")))
    }

    fn count(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        let mut state = self.0.lock();
        state.is_write_blocked = written.is_pending();
        if let Poll::Ready(Ok(bytes)) = written {
            state.written_bytes += bytes as u64;
        }
        written
    }
}

#[cfg(target_os = "linux")]
fn unacknowledged_bytes(stream: &TcpStream) -> u64 {
    let mut bytes: libc::c_int = 0;
    // SAFETY: the descriptor is open, and this request writes one int. If it fails, that stays zero.
    unsafe { libc::ioctl(std::os::fd::AsRawFd::as_raw_fd(stream), libc::TIOCOUTQ, &mut bytes) };
    bytes.max(0) as u64
}

/// Elsewhere the kernel's buffer is one more part of the path that cannot be seen.
#[cfg(not(target_os = "linux"))]
fn unacknowledged_bytes(_: &TcpStream) -> u64 {
    0
}

pub struct MeteredStream(Meter);

impl Drop for MeteredStream {
    fn drop(&mut self) {
        // The kernel would go on sending an abandoned upload, on a link that its retry needs.
        let mut state = self.0.0.lock();
        if let Some(stream) = state.stream.take()
            && (state.is_write_blocked || unacknowledged_bytes(&stream) > 1024)
        {
            let _ = stream.set_zero_linger();
        }
    }
}

impl Connection for MeteredStream {
    fn connected(&self) -> Connected {
        Connected::new().extra(self.0.clone())
    }
}

impl AsyncRead for MeteredStream {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.0.poll(|stream| stream.poll_read(cx, into))
    }
}

impl AsyncWrite for MeteredStream {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.count(self.0.poll(|stream| stream.poll_write(cx, bytes)))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.0.count(self.0.poll(|stream| stream.poll_write_vectored(cx, parts)))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll(|stream| stream.poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll(|stream| stream.poll_shutdown(cx))
    }
}

#[derive(Clone)]
pub struct MeteredConnector(HttpConnector);

impl MeteredConnector {
    /// A host's addresses share `timeout`, so that a dead one leaves time for the next.
    pub fn new(timeout: Duration) -> Self {
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_connect_timeout(Some(timeout));
        connector.set_nodelay(true);
        connector.set_keepalive(Some(KEEPALIVE));
        connector.set_keepalive_interval(Some(KEEPALIVE));
        connector.set_keepalive_retries(Some(3));
        Self(connector)
    }
}

impl Service<Uri> for MeteredConnector {
    type Response = TokioIo<MeteredStream>;
    type Error = <HttpConnector as Service<Uri>>::Error;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let connecting = self.0.call(uri);
        Box::pin(async move {
            let state =
                MeterState { stream: Some(connecting.await?.into_inner()), written_bytes: 0, is_write_blocked: false };
            Ok(TokioIo::new(MeteredStream(Meter(Arc::new(Mutex::new(state))))))
        })
    }
}
