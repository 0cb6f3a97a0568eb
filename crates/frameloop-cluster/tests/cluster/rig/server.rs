//! A PostgreSQL server of one test's own, which it may stop.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use tempfile::TempDir;

use super::Outcome;

/// The server refuses to run as root.
const NOBODY: u32 = 65_534;

pub struct Server {
    folder: TempDir,
    port: u16,
}

impl Server {
    pub fn new() -> Outcome<Self> {
        let server = Self::empty()?;
        server.run(
            "initdb",
            &["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"],
        )?;
        server.start().map(|()| server)
    }

    pub fn standby(&self) -> Outcome<Self> {
        let standby = Self::empty()?;
        standby.run("pg_basebackup", &["-D", "data", "-d", &self.url(), "-R", "-c", "fast", "--no-sync"])?;
        standby.start().map(|()| standby)
    }

    fn empty() -> Outcome<Self> {
        let folder = tempfile::tempdir()?;
        if folder.path().metadata()?.uid() == 0 {
            chown(&folder, Some(NOBODY), Some(NOBODY))?;
        }
        // Below the range that the system gives out, so that it stays free while the server is stopped.
        let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
        let mut ports = 10_000 + (random % 9_000) as u16..20_000;
        let port =
            ports.find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).ok_or("no free port")?;
        Ok(Self { folder, port })
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    pub fn start(&self) -> Outcome {
        let options = format!("-p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories=", self.port);
        self.run("pg_ctl", &["-D", "data", "-l", "log", "-o", &options, "start"])
    }

    /// As in a crash.
    pub fn stop(&self) -> Outcome {
        self.run("pg_ctl", &["-D", "data", "-m", "immediate", "stop"])
    }

    pub fn file(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    /// Runs a script in the server's folder, as its user.
    pub fn shell(&self, script: &str) -> Outcome {
        self.run("sh", &["-ec", script])
    }

    /// Starts it again with the certificate that is now in `server.crt`, and lets in no connection in the clear.
    pub fn restart_with_tls(&self) -> Outcome {
        self.stop()?;
        self.shell(
            "cp server.crt server.key data && chmod 600 data/server.key
         echo 'ssl = on' >>data/postgresql.conf
         echo 'hostssl all all 127.0.0.1/32 trust' >data/pg_hba.conf",
        )?;
        self.start()
    }

    pub fn promote(&self) -> Outcome {
        self.run("pg_ctl", &["-D", "data", "promote"])
    }

    fn run(&self, program: &str, args: &[&str]) -> Outcome {
        let (mut command, owner) = (Command::new(program), self.folder.path().metadata()?);
        if owner.uid() == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        let output =
            command.args(args).current_dir(&self.folder).output().map_err(|error| format!("{program}: {error}"))?;
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop().ok();
    }
}
