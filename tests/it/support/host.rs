//! A smart-HTTPS git host on 127.0.0.1 that can misbehave.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};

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
}

#[derive(Default)]
struct State {
    faults: BTreeMap<String, Fault>,
    requests: Vec<String>,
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
        let mut authority = rcgen::CertificateParams::default();
        authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        authority.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
        let authority = rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        let certificate =
            rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[allow(deprecated, reason = "the provider that the product uses")]
        let tls = Arc::new(
            ServerConfig::builder()
                .with_no_client_auth()
                .with_single_cert(vec![certificate.der().clone()], key)
                .unwrap(),
        );

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = Self {
            url: format!("https://{}", listener.local_addr().unwrap()),
            ca_file: root.join("ca.pem"),
            state: Arc::default(),
        };
        std::fs::write(&host.ca_file, authority.pem()).unwrap();
        let (state, root) = (host.state.clone(), root.to_owned());
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                socket.set_nodelay(true).ok();
                let stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket));
                let connection = Connection { stream, state: state.clone(), root: root.clone() };
                std::thread::spawn(move || connection.serve());
            }
        });
        host
    }

    pub fn set(&self, repo: &str, fault: Fault) {
        self.state.lock().unwrap().faults.insert(repo.to_owned(), fault);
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
            let found = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
            found.map(|header| String::from_utf8_lossy(header.value).into_owned()).unwrap_or_default()
        };
        let mut body = vec![0; header("Content-Length").parse().unwrap_or(0)];
        self.stream.read_exact(&mut body)?;
        // Stock git compresses a request that names many refs.
        if header("Content-Encoding") == "gzip" {
            body = io::read_to_string(flate2::read::GzDecoder::new(&body[..]))?.into();
        }
        let (method, path) = (request.method.unwrap(), request.path.unwrap());
        let (repo, rest) = path[1..].split_once(".git/").unwrap_or_default();
        let fault = {
            let mut state = self.state.lock().unwrap();
            state.requests.push(format!("{method} {repo}"));
            let fault = state.faults.get(repo).cloned();
            if let Some(Fault::Busy { times, .. }) = state.faults.get_mut(repo) {
                *times = times.saturating_sub(1);
            }
            fault
        };
        let bare = self.root.join(format!("{repo}.git"));
        match fault {
            Some(Fault::Silent) => return self.wait_for_hang_up(),
            Some(Fault::Busy { status, retry_after, times: 1.. }) => {
                return self.send(status, &format!("Retry-After: {retry_after}"), b"", 0);
            }
            Some(Fault::LoginPage) => return self.send(200, "Content-Type: text/html", b"<h1>Sign in</h1>", 16),
            Some(Fault::Private(secret)) if header("Authorization") != secret => {
                return self.send(401, "WWW-Authenticate: Basic realm=\"git\"", b"", 0);
            }
            Some(Fault::MovedTo(other)) => return self.send(301, &format!("Location: /{other}.git/{rest}"), b"", 0),
            _ if !bare.exists() => return self.send(404, "Content-Type: text/plain", b"", 0),
            _ => {}
        }

        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var("PATH").unwrap()).env("GIT_PROTOCOL", header("Git-Protocol"));
        git.args(["upload-pack", "--stateless-rpc"]).args((method == "GET").then_some("--advertise-refs")).arg(bare);
        let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        child.stdin.take().unwrap().write_all(&body)?;
        let reply = child.wait_with_output()?.stdout;
        let kind = format!(
            "Content-Type: application/x-git-upload-pack-{}",
            if method == "GET" { "advertisement" } else { "result" }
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

    fn send(&mut self, status: u16, header: &str, body: &[u8], length: usize) -> io::Result<()> {
        let head = format!("HTTP/1.1 {status} Status\r\n{header}\r\nContent-Length: {length}\r\n\r\n");
        self.stream.get_mut().write_all(&[head.as_bytes(), body].concat())?;
        self.stream.get_mut().flush()
    }

    fn wait_for_hang_up(&mut self) -> io::Result<()> {
        self.stream.read_to_end(&mut Vec::new()).map(drop)
    }
}
