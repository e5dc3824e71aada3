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

/// git configuration under which the built-in client fetches, and under which the system's git does.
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
    LoginPage,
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
    /// Serves only the objects that its refs name, and turns down a request for any other in this way.
    RefusesIds(Refusal),
}

#[derive(Debug, Clone, Copy)]
pub enum Refusal {
    Words(&'static str),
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

    pub fn mend(&self, repo: &str) {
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

    fn answer(&mut self, request: &httparse::Request<'_, '_>) -> io::Result<()> {
        let header = |name: &str| {
            let found = request
                .headers
                .iter()
                .find(|header| header.name.eq_ignore_ascii_case(name));
            found
                .map(|header| String::from_utf8_lossy(header.value).into_owned())
                .unwrap_or_default()
        };
        let mut body = vec![0; header("Content-Length").parse().unwrap_or(0)];
        self.stream.read_exact(&mut body)?;
        // Stock git compresses a request that names many refs.
        if header("Content-Encoding") == "gzip" {
            body = io::read_to_string(flate2::read::GzDecoder::new(&body[..]))?.into();
        }
        let (method, path) = (request.method.unwrap(), request.path.unwrap());
        let rest = if method == "GET" {
            "info/refs?service=git-upload-pack"
        } else {
            "git-upload-pack"
        };
        let name = path[1..]
            .strip_suffix(rest)
            .unwrap_or_default()
            .trim_end_matches('/');
        let repo = name.strip_suffix(".git").unwrap_or(name);
        let fault = {
            let mut state = self.state.lock().unwrap();
            state.requests.push(format!("{method} {repo}"));
            state
                .authorizations
                .extend(Some(header("Authorization")).filter(|value| !value.is_empty()));
            state.has_met_system_git |= !header("User-Agent").starts_with("git/oxide");
            let fault = state.faults.get(repo).cloned();
            if let Some(Fault::Busy { times, .. }) = state.faults.get_mut(repo) {
                *times = times.saturating_sub(1);
            }
            fault
        };
        let bare = self.root.join(format!("{repo}.git"));
        match fault.clone() {
            Some(Fault::Silent) => return self.wait_for_hang_up(),
            Some(Fault::Busy {
                status,
                retry_after,
                times: 1..,
            }) => {
                return self.send(status, &format!("Retry-After: {retry_after}"), b"", 0);
            }
            Some(Fault::LoginPage) => {
                return self.send(200, "Content-Type: text/html", b"<h1>Sign in</h1>", 16);
            }
            Some(Fault::Private(secret)) if header("Authorization") != secret => {
                return self.send(401, "WWW-Authenticate: Basic realm=\"git\"", b"", 0);
            }
            Some(Fault::MovedTo(other)) => {
                return self.send(301, &format!("Location: /{other}.git/{rest}"), b"", 0);
            }
            Some(Fault::MovedToHost(url)) => {
                return self.send(302, &format!("Location: {url}{path}"), b"", 0);
            }
            Some(Fault::NoSuffix) if name != repo => {
                return self.send(404, "Content-Type: text/plain", b"", 0);
            }
            Some(Fault::RefusesIds(refusal)) if wants_what_no_ref_names(&bare, &body) => {
                return self.refuse(refusal);
            }
            _ if !bare.exists() => return self.send(404, "Content-Type: text/plain", b"", 0),
            _ => {}
        }

        let is_protocol_2 = !matches!(fault, Some(Fault::Protocol0))
            && header("Git-Protocol").contains("version=2");
        let mut git = git();
        git.env("GIT_PROTOCOL", if is_protocol_2 { "version=2" } else { "" });
        git.args([
            "-c",
            &format!(
                "uploadpack.allowFilter={}",
                !matches!(fault, Some(Fault::NoFilter))
            ),
        ]);
        git.args(["upload-pack", "--stateless-rpc"])
            .args((method == "GET").then_some("--advertise-refs"))
            .arg(bare);
        let mut child = git
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        child.stdin.take().unwrap().write_all(&body)?;
        let mut reply = child.wait_with_output()?.stdout;
        if method == "GET" && !is_protocol_2 {
            reply = [&b"001e# service=git-upload-pack\n0000"[..], &reply].concat();
        }
        self.state.lock().unwrap().bytes_sent += reply.len();
        let kind = format!(
            "Content-Type: application/x-git-upload-pack-{}",
            if method == "GET" {
                "advertisement"
            } else {
                "result"
            }
        );
        match (fault, reply.windows(4).position(|bytes| bytes == b"PACK")) {
            (Some(fault @ (Fault::Cut | Fault::StallInPack)), Some(pack)) => {
                self.send(200, &kind, &reply[..(pack + reply.len()) / 2], reply.len())?;
                if matches!(fault, Fault::Cut) {
                    Err(io::ErrorKind::ConnectionAborted.into())
                } else {
                    self.wait_for_hang_up()
                }
            }
            _ => self.send(200, &kind, &reply, reply.len()),
        }
    }

    fn refuse(&mut self, refusal: Refusal) -> io::Result<()> {
        match refusal {
            Refusal::Words(words) => {
                let line = format!("{:04x}ERR {words}", "0000ERR ".len() + words.len());
                self.send(
                    200,
                    "Content-Type: application/x-git-upload-pack-result",
                    line.as_bytes(),
                    line.len(),
                )
            }
            Refusal::Status(status) => self.send(status, "Content-Type: text/plain", b"", 0),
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
    git.env_clear().env("PATH", std::env::var("PATH").unwrap());
    git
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
