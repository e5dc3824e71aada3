//! A smart-HTTPS git host on 127.0.0.1 that can misbehave.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::system;

/// git configuration under which the built-in client fetches, and under which the system's git
/// does.
pub const CLIENTS: [&str; 2] = ["", "[http]\nuserAgent = through-system-git"];

#[derive(Clone)]
pub enum Fault {
    /// Never answers.
    Silent,
    /// Hangs up halfway through each pack.
    Cut,
    /// Sends the first part of each pack, then nothing.
    StallInPack,
    /// Answers with this status and `Retry-After`, so many times.
    Busy {
        status: u16,
        retry_after: u64,
        times: usize,
    },
    /// Answers with a web page, and this status.
    LoginPage(u16),
    /// Wants this value in `Authorization`.
    Private(&'static str),
    MovedTo(&'static str),
    /// Redirects to the same repo on the host at this URL.
    MovedToHost(String),
    /// Knows the repo only by its name without `.git`.
    NoSuffix,
    /// Sends every blob, whatever filter is asked for.
    NoFilter,
    /// Speaks only git's original protocol.
    Protocol0,
    /// Serves only the objects that its refs name, and turns down a request for any other in this
    /// way.
    RefusesIds(Refusal),
}

#[derive(Debug, Clone, Copy)]
pub enum Refusal {
    Message(&'static str),
    Status(u16),
    HangUp,
}

#[derive(Default)]
struct State {
    faults: BTreeMap<String, Fault>,
    requests: Vec<String>,
    authorizations: BTreeSet<String>,
    bytes_sent: usize,
    has_met_system_git: bool,
    connections: usize,
    round_trip: Duration,
}

pub struct Host {
    pub url: String,
    pub ca_file: PathBuf,
    state: Arc<Mutex<State>>,
}

impl Host {
    pub fn start(root: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mut authority = rcgen::CertificateParams::default();
        authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        authority.distinguished_name.push(
            rcgen::DnType::CommonName,
            format!("test authority of {address}"),
        );
        let authority =
            rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap())
                .unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        let certificate = rcgen::CertificateParams::new(["127.0.0.1".to_owned()])
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[allow(deprecated, reason = "the provider that the product uses")]
        let tls = Arc::new(
            ServerConfig::builder()
                .with_no_client_auth()
                .with_single_cert(vec![certificate.der().clone()], key)
                .unwrap(),
        );

        let host = Self {
            url: format!("https://{address}"),
            ca_file: root.join("ca.pem"),
            state: Arc::default(),
        };
        std::fs::write(&host.ca_file, authority.pem()).unwrap();
        let (state, root) = (host.state.clone(), root.to_owned());
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                socket.set_nodelay(true).ok();
                let stream = BufReader::new(StreamOwned::new(
                    ServerConnection::new(tls.clone()).unwrap(),
                    socket,
                ));
                let connection = Connection {
                    stream,
                    state: state.clone(),
                    root: root.clone(),
                };
                std::thread::spawn(move || connection.serve());
            }
        });
        host
    }

    pub fn set(&self, repo: &str, fault: Fault) {
        self.state
            .lock()
            .unwrap()
            .faults
            .insert(repo.to_owned(), fault);
    }

    pub fn clear_fault(&self, repo: &str) {
        self.state.lock().unwrap().faults.remove(repo);
    }

    /// Delays each request by this, and each new connection by twice this.
    #[allow(dead_code, reason = "for the benchmarks")]
    pub fn set_round_trip(&self, delay: Duration) {
        self.state.lock().unwrap().round_trip = delay;
    }

    /// `METHOD repo` for each request since the last call.
    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }

    /// The size of git's replies since the last call.
    pub fn take_bytes_sent(&self) -> usize {
        std::mem::take(&mut self.state.lock().unwrap().bytes_sent)
    }

    /// Every `Authorization` that was ever sent.
    pub fn authorizations(&self) -> BTreeSet<String> {
        self.state.lock().unwrap().authorizations.clone()
    }

    /// Whether any request came from another client than the built-in one.
    pub fn has_met_system_git(&self) -> bool {
        self.state.lock().unwrap().has_met_system_git
    }

    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().connections
    }
}

const PLAIN_TEXT: &str = "Content-Type: text/plain";

struct GitRequest {
    method: String,
    path: String,
    authorization: String,
    user_agent: String,
    asks_for_protocol_2: bool,
    body: Vec<u8>,
}

impl GitRequest {
    fn read(head: &httparse::Request<'_, '_>, stream: &mut impl Read) -> io::Result<Self> {
        let mut body = vec![0; header(head, "Content-Length").parse().unwrap_or(0)];
        stream.read_exact(&mut body)?;
        // Stock git compresses a request that names many refs.
        if header(head, "Content-Encoding") == "gzip" {
            body = io::read_to_string(flate2::read::GzDecoder::new(&body[..]))?.into();
        }
        Ok(Self {
            method: head.method.unwrap().to_owned(),
            path: head.path.unwrap().to_owned(),
            authorization: header(head, "Authorization"),
            user_agent: header(head, "User-Agent"),
            asks_for_protocol_2: header(head, "Git-Protocol").contains("version=2"),
            body,
        })
    }

    fn is_for_refs(&self) -> bool {
        self.method == "GET"
    }

    /// The part of the path after the repo.
    fn endpoint(&self) -> &'static str {
        if self.is_for_refs() {
            "info/refs?service=git-upload-pack"
        } else {
            "git-upload-pack"
        }
    }

    /// The repo as the path spells it, with or without `.git`.
    fn name(&self) -> &str {
        let name = self.path[1..].strip_suffix(self.endpoint());
        name.unwrap_or_default().trim_end_matches('/')
    }

    fn repo(&self) -> &str {
        self.name().strip_suffix(".git").unwrap_or(self.name())
    }
}

/// Empty if the request has no such header.
fn header(head: &httparse::Request<'_, '_>, name: &str) -> String {
    let mut headers = head.headers.iter();
    match headers.find(|header| header.name.eq_ignore_ascii_case(name)) {
        Some(header) => String::from_utf8_lossy(header.value).into_owned(),
        None => String::new(),
    }
}

impl State {
    /// Logs the request, and returns the fault to answer it with.
    fn record(&mut self, request: &GitRequest) -> Option<Fault> {
        let repo = request.repo();
        self.requests.push(format!("{} {repo}", request.method));
        if !request.authorization.is_empty() {
            self.authorizations.insert(request.authorization.clone());
        }
        if !request.user_agent.starts_with("git/oxide") {
            self.has_met_system_git = true;
        }
        let fault = self.faults.get(repo).cloned();
        if let Some(Fault::Busy { times, .. }) = self.faults.get_mut(repo) {
            *times = times.saturating_sub(1);
        }
        fault
    }
}

struct Connection {
    stream: BufReader<StreamOwned<ServerConnection, TcpStream>>,
    state: Arc<Mutex<State>>,
    root: PathBuf,
}

impl Connection {
    fn serve(mut self) -> io::Result<()> {
        self.state.lock().unwrap().connections += 1;
        let round_trip = self.state.lock().unwrap().round_trip;
        std::thread::sleep(2 * round_trip);
        loop {
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                if self.stream.read_until(b'\n', &mut head)? == 0 {
                    return Ok(());
                }
            }
            let mut headers = [httparse::EMPTY_HEADER; 32];
            let mut request = httparse::Request::new(&mut headers);
            request.parse(&head).map_err(io::Error::other)?;
            std::thread::sleep(round_trip);
            self.answer(&request)?;
        }
    }

    fn answer(&mut self, head: &httparse::Request<'_, '_>) -> io::Result<()> {
        let request = GitRequest::read(head, &mut self.stream)?;
        let fault = self.state.lock().unwrap().record(&request);
        let bare = self.root.join(format!("{}.git", request.repo()));
        match &fault {
            Some(Fault::Silent) => self.wait_for_hang_up(),
            Some(Fault::Busy {
                status,
                retry_after,
                times: 1..,
            }) => self.send_empty(*status, &format!("Retry-After: {retry_after}")),
            Some(Fault::LoginPage(status)) => {
                let page = b"<h1>Sign in</h1>";
                self.send(*status, "Content-Type: text/html", page, page.len())
            }
            Some(Fault::Private(secret)) if request.authorization != *secret => {
                self.send_empty(401, "WWW-Authenticate: Basic realm=\"git\"")
            }
            Some(Fault::MovedTo(other)) => {
                let endpoint = request.endpoint();
                self.send_empty(301, &format!("Location: /{other}.git/{endpoint}"))
            }
            Some(Fault::MovedToHost(url)) => {
                self.send_empty(302, &format!("Location: {url}{}", request.path))
            }
            Some(Fault::NoSuffix) if request.name().ends_with(".git") => {
                self.send_empty(404, PLAIN_TEXT)
            }
            Some(Fault::RefusesIds(refusal)) if wants_what_no_ref_names(&bare, &request.body) => {
                self.refuse(*refusal)
            }
            _ if !bare.exists() => self.send_empty(404, PLAIN_TEXT),
            _ => self.send_git_reply(&request, &bare, fault.as_ref()),
        }
    }

    fn send_git_reply(
        &mut self,
        request: &GitRequest,
        bare: &Path,
        fault: Option<&Fault>,
    ) -> io::Result<()> {
        let reply = upload_pack(request, bare, fault)?;
        self.state.lock().unwrap().bytes_sent += reply.len();
        let kind = if request.is_for_refs() {
            "advertisement"
        } else {
            "result"
        };
        let content_type = format!("Content-Type: application/x-git-upload-pack-{kind}");
        let pack_start = reply.windows(4).position(|bytes| bytes == b"PACK");
        let (Some(Fault::Cut | Fault::StallInPack), Some(pack_start)) = (fault, pack_start) else {
            return self.send(200, &content_type, &reply, reply.len());
        };
        let halfway = (pack_start + reply.len()) / 2;
        self.send(200, &content_type, &reply[..halfway], reply.len())?;
        if matches!(fault, Some(Fault::Cut)) {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        self.wait_for_hang_up()
    }

    fn send_empty(&mut self, status: u16, header: &str) -> io::Result<()> {
        self.send(status, header, b"", 0)
    }

    fn refuse(&mut self, refusal: Refusal) -> io::Result<()> {
        match refusal {
            Refusal::Message(message) => {
                let line = format!("{:04x}ERR {message}", "0000ERR ".len() + message.len());
                self.send(
                    200,
                    "Content-Type: application/x-git-upload-pack-result",
                    line.as_bytes(),
                    line.len(),
                )
            }
            Refusal::Status(status) => self.send_empty(status, PLAIN_TEXT),
            Refusal::HangUp => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    }

    fn send(&mut self, status: u16, header: &str, body: &[u8], length: usize) -> io::Result<()> {
        let head =
            format!("HTTP/1.1 {status} Status\r\n{header}\r\nContent-Length: {length}\r\n\r\n");
        self.stream
            .get_mut()
            .write_all(&[head.as_bytes(), body].concat())?;
        self.stream.get_mut().flush()
    }

    fn wait_for_hang_up(&mut self) -> io::Result<()> {
        self.stream.read_to_end(&mut Vec::new()).map(drop)
    }
}

fn git() -> Command {
    let mut git = Command::new("git");
    git.env_clear().envs(system::inherited());
    git
}

/// What `git upload-pack` answers to the request.
fn upload_pack(request: &GitRequest, bare: &Path, fault: Option<&Fault>) -> io::Result<Vec<u8>> {
    let is_protocol_2 = request.asks_for_protocol_2 && !matches!(fault, Some(Fault::Protocol0));
    let allows_filter = !matches!(fault, Some(Fault::NoFilter));
    let mut git = git();
    git.env("GIT_PROTOCOL", if is_protocol_2 { "version=2" } else { "" });
    git.args(["-c", &format!("uploadpack.allowFilter={allows_filter}")]);
    git.args(["upload-pack", "--stateless-rpc"]);
    if request.is_for_refs() {
        git.arg("--advertise-refs");
    }
    let mut child = git
        .arg(bare)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    child.stdin.take().unwrap().write_all(&request.body)?;
    let mut reply = Vec::new();
    if request.is_for_refs() && !is_protocol_2 {
        reply.extend(b"001e# service=git-upload-pack\n0000");
    }
    reply.extend(child.wait_with_output()?.stdout);
    Ok(reply)
}

fn wants_what_no_ref_names(bare: &Path, request: &[u8]) -> bool {
    let refs = git()
        .arg("--git-dir")
        .arg(bare)
        .arg("show-ref")
        .output()
        .unwrap()
        .stdout;
    let refs = String::from_utf8_lossy(&refs);
    String::from_utf8_lossy(request)
        .split("want ")
        .skip(1)
        .any(|wanted| !refs.contains(&wanted[..40]))
}
