//! Starts arena, talks to it, and kills it when the test is over.

use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(90);

pub async fn patiently<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("it should have happened by now")
}

pub struct Arena {
    child: Child,
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<BufReader<ChildStdout>>,
    stderr: BufReader<ChildStderr>,
}

#[derive(Debug)]
pub struct Exit {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Arena {
    /// Runs in `folder`, so that flags can name files without a path.
    pub fn start_in(folder: &std::path::Path, flags: &str) -> Self {
        Self::start_with(folder, flags, &[])
    }

    pub fn start_with(folder: &std::path::Path, flags: &str, variables: &[(&str, &str)]) -> Self {
        Self::launch(Command::new(env!("CARGO_BIN_EXE_arena")), folder, flags, variables)
    }

    /// With `ignore`, as `nohup` starts it; with `default`, whatever the tests were started with.
    #[cfg(target_os = "linux")]
    pub fn start_with_hangup(folder: &std::path::Path, flags: &str, handling: &str) -> Self {
        let mut env = Command::new("env");
        env.args([&format!("--{handling}-signal=HUP"), env!("CARGO_BIN_EXE_arena")]);
        Self::launch(env, folder, flags, &[])
    }

    /// The process may have this many files and sockets open.
    pub fn start_with_descriptors(folder: &std::path::Path, flags: &str, limit: usize) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!(r#"ulimit -n {limit} && exec "$0" "$@""#), env!("CARGO_BIN_EXE_arena")]);
        Self::launch(shell, folder, flags, &[])
    }

    pub fn id(&self) -> u32 {
        self.child.id().unwrap()
    }

    fn launch(mut command: Command, folder: &std::path::Path, flags: &str, variables: &[(&str, &str)]) -> Self {
        let mut child = (command.args(flags.split_whitespace()))
            .current_dir(folder)
            .env_remove("ARENA_TOKEN")
            .env_remove("ARENA_CLUSTER")
            .env_remove("RUST_LOG")
            .envs(variables.iter().copied())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let (stdout, stderr) = (child.stdout.take().map(BufReader::new), BufReader::new(child.stderr.take().unwrap()));
        Self { stdin: child.stdin.take(), stdout, stderr, child }
    }

    pub fn start(flags: &str) -> Self {
        Self::start_in(env!("CARGO_TARGET_TMPDIR").as_ref(), flags)
    }

    pub async fn type_in(&mut self, text: impl AsRef<[u8]>) {
        // It may have ended already, which its exit will show.
        self.stdin.as_mut().unwrap().write_all(text.as_ref()).await.ok();
    }

    pub async fn line(&mut self) -> String {
        let mut line = String::new();
        assert_ne!(patiently(self.stdout.as_mut().unwrap().read_line(&mut line)).await.unwrap(), 0, "it has ended");
        line
    }

    /// Types these lines, and returns the JSON status after them.
    pub async fn status_after(&mut self, lines: &str) -> Value {
        self.type_in(format!("{lines}\nstatus\n")).await;
        serde_json::from_str(&self.line().await).unwrap()
    }

    /// Waits until the running match has gone this much further.
    pub async fn let_run(&mut self, steps: u64) {
        let physics = |status: Value| status["steps"]["physics"].as_u64().unwrap();
        let until = physics(self.status_after("").await) + steps;
        patiently(async {
            while physics(self.status_after("").await) < until {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        })
        .await;
    }

    /// The address that a run with `--json` has announced.
    pub async fn address(&mut self) -> String {
        self.announced("game:").await.trim_start_matches("http://").trim_end_matches('/').to_owned()
    }

    /// The rest of the next line on standard error that starts with this label.
    pub async fn announced(&mut self, label: &str) -> String {
        loop {
            let mut line = String::new();
            assert_ne!(patiently(self.stderr.read_line(&mut line)).await.unwrap(), 0, "it has ended");
            if let Some(rest) = line.strip_prefix(label) {
                return rest.trim().to_owned();
            }
        }
    }

    pub async fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    }

    /// Waits for the end, with standard input still open.
    pub async fn exit(mut self) -> Exit {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        let read_stdout = async { self.stdout.as_mut()?.read_to_string(&mut stdout).await.ok() };
        let (status, ..) =
            patiently(async { tokio::join!(self.child.wait(), read_stdout, self.stderr.read_to_string(&mut stderr)) })
                .await;
        // On a busy machine, any system can lose its core for long enough to seem to block.
        let stderr =
            stderr.split_inclusive('\n').filter(|line| !line.contains("frameloop::driver::blocking")).collect();
        Exit { code: status.unwrap().code(), stdout, stderr }
    }

    pub async fn play(mut self, script: impl AsRef<[u8]>) -> Exit {
        self.type_in(script).await;
        self.exit().await
    }
}

impl Exit {
    /// The last line of a run that succeeded.
    #[track_caller]
    pub fn report(&self) -> Value {
        assert_eq!(self.code, Some(0), "{self:?}");
        serde_json::from_str(self.stdout.lines().last().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn assert_failed(&self, code: i32, cause: &str) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(code), ""), "{self:?}");
        assert!(self.stderr.contains(cause), "{cause:?} is not in {:?}", self.stderr);
    }
}

/// A paused match with JSON output and no network.
pub async fn headless(flags: &str, script: impl AsRef<[u8]>) -> Exit {
    Arena::start(&format!("--no-listen --paused --json {flags}")).play(script).await
}
