//! Starts nodes on one SQLite file, and asks them over HTTP.

use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::network::Server;
use crate::process::{Exit, patiently};

pub struct Cluster(pub TempDir);

impl Cluster {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub async fn start(&self, flags: &str) -> Server {
        Server::start_in(self.0.path(), &format!("--cluster sqlite:cluster.db {flags}")).await
    }
}

impl Server {
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The code, the head and the body. It is a POST if there is a body to send.
    pub async fn ask(&self, path: &str, headers: &str, body: Option<&str>) -> (u16, String, String) {
        let (method, body) = body.map_or(("GET", ""), |body| ("POST", body));
        let (host, length) = (&self.address, body.len());
        let request =
            format!("{method} {path} HTTP/1.0\r\nHost: {host}\r\nContent-Length: {length}\r\n{headers}\r\n{body}");
        let (mut stream, mut answer) = (TcpStream::connect(host).await.unwrap(), String::new());
        stream.write_all(request.as_bytes()).await.unwrap();
        patiently(stream.read_to_string(&mut answer)).await.unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), head.into(), body.into())
    }

    pub async fn json(&self, path: &str, body: Option<&str>) -> Value {
        let (code, _, answer) = self.ask(path, &self.bearer(), body).await;
        assert_eq!(code, 200, "{path}: {answer}");
        serde_json::from_str(&answer).unwrap()
    }

    /// Gets a path under the inspector's `/api/loops/`.
    pub async fn inspect(&self, path: &str) -> Value {
        self.json(&format!("/inspect/api/loops/{path}"), None).await
    }

    pub async fn command(&self, path: &str, body: &str) -> Value {
        self.json(&format!("/inspect/api/loops/{path}"), Some(body)).await
    }

    pub async fn terminate(self) -> Exit {
        self.arena.signal("TERM").await;
        let exit = self.arena.exit().await;
        assert_eq!(exit.code, Some(0), "{exit:?}");
        exit
    }
}

pub async fn until(is_so: impl AsyncFn() -> bool) {
    patiently(async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}
