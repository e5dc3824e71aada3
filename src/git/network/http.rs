//! gix's `Http` on one shared reqwest client, for pooled connections, a timeout and quick
//! cancelling.
//!
//! It follows no redirect, so a credential reaches no host but the one that was asked. Redirects
//! are left to the system's git.

use std::io;
use std::io::{BufRead, Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bytes::{Buf, Bytes};
use gix_transport::client::blocking_io::http::{GetResponse, Http, PostBodyDataKind, PostResponse};
use reqwest::{Certificate, Client, Method, RequestBuilder, Response, StatusCode, header};

use super::credential::Authorization;
use super::fault::Fault;
use crate::util::sync::{Cancel, Unpoisoned};

const LONGEST_DISCARDED_BODY: u64 = 1 << 16;

/// The certificate authorities to accept. A path is that of a PEM file.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Trust {
    System,
    SystemAnd(PathBuf),
    Only(PathBuf),
}

/// `None` where the CA file or the system's roots cannot be used; the system's git then takes over.
pub(super) fn client(trust: &Trust, silence: Duration) -> Option<Client> {
    // It fails only where a provider is installed already.
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
    )]
    rustls::crypto::ring::default_provider()
        .install_default()
        .ok();
    let builder = || {
        Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(silence)
            .read_timeout(silence)
    };
    let built = match trust {
        Trust::System => builder().build(),
        Trust::SystemAnd(file) => {
            // With only one of the two, fewer hosts are trusted, and the rest are left to the
            // system's git. Wine cannot combine them.
            let from_file = certificates(file).unwrap_or_default();
            let with_both = builder().tls_certs_merge(from_file.clone()).build();
            with_both.or_else(|_| builder().tls_certs_only(from_file).build())
        }
        Trust::Only(file) => builder().tls_certs_only(certificates(file)?).build(),
    };
    built.ok()
}

fn certificates(file: &Path) -> Option<Vec<Certificate>> {
    Certificate::from_pem_bundle(&std::fs::read(file).ok()?).ok()
}

#[derive(Clone)]
pub(super) struct PooledHttp {
    client: Client,
    authorization: Option<Authorization>,
    cancel: Cancel,
    /// gix flattens errors into messages, so the reason for a failure is left here.
    fault: Arc<Mutex<Option<Fault>>>,
}

impl PooledHttp {
    pub fn new(client: Client, authorization: Option<Authorization>, cancel: Cancel) -> Self {
        Self {
            client,
            authorization,
            cancel,
            fault: Arc::default(),
        }
    }

    pub fn take_fault(&self) -> Option<Fault> {
        self.fault.locked().take()
    }

    fn fail(&self, fault: Fault) -> io::Error {
        self.fault.locked().get_or_insert(fault);
        io::Error::other("the transfer failed")
    }

    fn wait<T>(&self, work: impl Future<Output = reqwest::Result<T>>) -> io::Result<T> {
        match self.cancel.block_on(work) {
            Some(Ok(value)) => Ok(value),
            Some(Err(error)) if error.is_timeout() => Err(self.fail(Fault::TimedOut)),
            Some(Err(error)) if error.is_connect() || error.is_builder() => {
                Err(self.fail(Fault::NeedsGit))
            }
            Some(Err(_)) => Err(self.fail(Fault::Disconnected)),
            None => Err(io::Error::other("cancelled")),
        }
    }

    fn exchange(
        &self,
        method: Method,
        url: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> PostResponse<ResponseReader, ResponseReader, Upload> {
        let mut request = self.client.request(method, url);
        for line in headers {
            if let Some((name, value)) = line.as_ref().split_once(':') {
                request = request.header(name, value.trim());
            }
        }
        request = match &self.authorization {
            Some(Authorization::Basic { username, password }) => {
                request.basic_auth(username, Some(password))
            }
            Some(Authorization::Encoded(value)) => request.header(header::AUTHORIZATION, value),
            None => request,
        };
        let exchange = Arc::new(Mutex::new(Exchange {
            http: self.clone(),
            request: Some(request),
            upload: Vec::new(),
            response: None,
        }));
        let reader = |part| ResponseReader {
            exchange: exchange.clone(),
            part,
            buffer: Bytes::new(),
            done: false,
        };
        PostResponse {
            headers: reader(ResponsePart::Headers),
            body: reader(ResponsePart::Body),
            post_body: Upload(exchange.clone()),
        }
    }
}

/// One request. It is sent when gix first reads from its response.
struct Exchange {
    http: PooledHttp,
    request: Option<RequestBuilder>,
    upload: Vec<u8>,
    response: Option<Response>,
}

impl Exchange {
    fn response(&mut self) -> io::Result<&mut Response> {
        if let Some(request) = self.request.take() {
            let upload = std::mem::take(&mut self.upload);
            let request = if upload.is_empty() {
                request
            } else {
                request.body(upload)
            };
            let response = self.http.wait(async { request.send().await })?;
            if let Some(fault) = fault_in(&response) {
                // A connection goes back to the pool only once its reply has been read.
                if response
                    .content_length()
                    .is_some_and(|length| length <= LONGEST_DISCARDED_BODY)
                {
                    self.http.cancel.block_on(response.bytes());
                }
                return Err(self.http.fail(fault));
            }
            self.response = Some(response);
        }
        self.response
            .as_mut()
            .ok_or_else(|| io::Error::other("the request failed"))
    }
}

fn fault_in(response: &Response) -> Option<Fault> {
    let status = response.status();
    let headers = response.headers();
    // GitHub answers 403 when a rate limit is exceeded, and only this header tells that apart.
    let is_rate_limit = status == StatusCode::TOO_MANY_REQUESTS
        || (status == StatusCode::FORBIDDEN && headers.contains_key(header::RETRY_AFTER));
    if is_rate_limit || status.is_server_error() {
        return Some(Fault::Busy {
            status: status.as_u16(),
            wait: retry_after(response),
        });
    }
    if status == StatusCode::UNAUTHORIZED {
        // A challenge that is not ASCII is none that the built-in client could answer.
        let challenges = headers
            .get_all(header::WWW_AUTHENTICATE)
            .iter()
            .filter_map(|value| value.to_str().ok());
        return Some(Fault::Unauthorized(challenges.map(str::to_owned).collect()));
    }
    let is_page = headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    // Azure DevOps sends its sign-in page with the status 203.
    if status.is_success() && is_page {
        return Some(Fault::WebPage);
    }
    if status != StatusCode::OK {
        return Some(Fault::NeedsGit);
    }
    None
}

/// `None` also for a value that does not parse, or a time that has passed: the usual pauses then
/// apply.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = response
        .headers()
        .get(header::RETRY_AFTER)?
        .to_str()
        .ok()?
        .trim();
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let time = httpdate::parse_http_date(value).ok()?;
    time.duration_since(SystemTime::now()).ok()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ResponsePart {
    Headers,
    Body,
}

/// Reads the headers or the body of a response.
pub(super) struct ResponseReader {
    exchange: Arc<Mutex<Exchange>>,
    part: ResponsePart,
    buffer: Bytes,
    done: bool,
}

impl BufRead for ResponseReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.buffer.is_empty() && !self.done {
            let mut exchange = self.exchange.locked();
            let http = exchange.http.clone();
            let response = exchange.response()?;
            if self.part == ResponsePart::Body {
                let chunk = http.wait(response.chunk())?;
                self.done = chunk.is_none();
                self.buffer = chunk.unwrap_or_default();
            } else {
                let kind = response
                    .headers()
                    .get(header::CONTENT_TYPE)
                    .and_then(|kind| kind.to_str().ok());
                self.buffer = format!("content-type: {}\n", kind.unwrap_or_default()).into();
                self.done = true;
            }
        }
        Ok(&self.buffer)
    }

    fn consume(&mut self, amount: usize) {
        self.buffer.advance(amount);
    }
}

impl Read for ResponseReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let amount = Cursor::new(self.fill_buf()?).read(into)?;
        self.consume(amount);
        Ok(amount)
    }
}

pub(super) struct Upload(Arc<Mutex<Exchange>>);

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.locked().upload.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Http for PooledHttp {
    type Headers = ResponseReader;
    type ResponseBody = ResponseReader;
    type PostBody = Upload;

    fn get(
        &mut self,
        url: &str,
        _base: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> gix::Result<GetResponse<ResponseReader, ResponseReader>> {
        let PostResponse { headers, body, .. } = self.exchange(Method::GET, url, headers);
        Ok(GetResponse { headers, body })
    }

    fn post(
        &mut self,
        url: &str,
        _base: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
        _kind: PostBodyDataKind,
    ) -> gix::Result<PostResponse<ResponseReader, ResponseReader, Upload>> {
        Ok(self.exchange(Method::POST, url, headers))
    }

    fn configure(&mut self, _options: &dyn std::any::Any) -> gix::Result<()> {
        Ok(())
    }
}
