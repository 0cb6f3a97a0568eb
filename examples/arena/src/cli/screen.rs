//! Everything that is printed goes through here.
//!
//! On a terminal, the status line sits above the line being typed and is redrawn without moving the cursor. The
//! terminal keeps its own line editing, so nothing has to be put right after a crash.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

use super::report::Report;

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
const LINE_ABOVE: &str = "\r\x1b[A";
const CLEAR_BELOW: &str = "\x1b[J";
const CLEAR_LINE: &str = "\x1b[K";
const NO_WRAP: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";

#[derive(Clone)]
pub struct Screen {
    json: bool,
    terminal: bool,
    /// The status line that is showing, or in a pipe the last one printed.
    status: Arc<Mutex<Option<String>>>,
    /// Why standard output takes no more.
    failure: watch::Sender<Option<io::ErrorKind>>,
}

impl Screen {
    pub fn new(json: bool) -> Self {
        let terminal =
            !json && io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { json, terminal, status: Arc::default(), failure: watch::Sender::new(None) }
    }

    /// Sends warnings, or what `RUST_LOG` asks for, to standard error.
    pub fn take_logs(&self) {
        let filter = EnvFilter::builder().with_default_directive(LevelFilter::WARN.into()).from_env_lossy();
        let screen = self.clone();
        let logs = tracing_subscriber::fmt().with_env_filter(filter).with_ansi(io::stderr().is_terminal());
        logs.with_writer(move || Log(screen.clone())).init();
    }

    pub fn is_terminal(&self) -> bool {
        self.terminal
    }

    /// How often the status line is worth showing.
    pub fn period(&self) -> Duration {
        Duration::from_millis(if self.terminal { 100 } else { 1_000 })
    }

    /// Text for people.
    pub fn say(&self, text: impl Display) {
        if self.json { self.warn(text) } else { self.above_status(|| self.out(format_args!("{text}\n"))) }
    }

    pub fn warn(&self, text: impl Display) {
        self.above_status(|| drop(io::stderr().write_all(format!("{text}\n").as_bytes())));
    }

    pub fn report(&self, report: &Report) {
        if self.json {
            self.out(format_args!("{}\n", serde_json::to_string(report).unwrap_or_default()))
        } else {
            self.say(report)
        }
    }

    /// Shows the status line, if it has changed.
    pub fn progress(&self, line: String) {
        let mut status = self.lock();
        match &*status {
            _ if self.json => {}
            Some(shown) if *shown == line => {}
            _ if !self.terminal => self.out(format_args!("{line}\n")),
            Some(_) => {
                self.out(format_args!("{SAVE_CURSOR}{LINE_ABOVE}{NO_WRAP}{line}{WRAP}{CLEAR_LINE}{RESTORE_CURSOR}"))
            }
            None => self.draw(&line),
        }
        *status = Some(line);
    }

    /// The typed line is now above the cursor, so the status line must start anew below it.
    pub fn line_entered(&self) {
        if let Some(line) = self.lock().as_ref().filter(|_| self.terminal && io::stdin().is_terminal()) {
            self.draw(line);
        }
    }

    /// Takes the status line away.
    pub fn close_prompt(&self) {
        if self.lock().take().is_some() && self.terminal {
            self.out(format_args!("{LINE_ABOVE}{CLEAR_BELOW}"));
        }
    }

    /// Waits until a write to standard output has failed.
    pub async fn closed(&self) {
        self.failure.subscribe().wait_for(Option::is_some).await.ok();
    }

    /// A reader that has seen enough, as `head` does, is no error; a full disk is.
    pub fn check(&self) -> anyhow::Result<()> {
        match *self.failure.borrow() {
            None | Some(io::ErrorKind::BrokenPipe) => Ok(()),
            Some(cause) => anyhow::bail!("cannot write to standard output: {cause}"),
        }
    }

    fn above_status(&self, print: impl FnOnce()) {
        if !self.terminal {
            return print();
        }
        let status = self.lock();
        let Some(line) = &*status else { return print() };
        self.out(format_args!("{LINE_ABOVE}{CLEAR_BELOW}"));
        print();
        self.draw(line);
    }

    fn draw(&self, line: &str) {
        self.out(format_args!("{NO_WRAP}{line}{WRAP}\n"));
    }

    fn out(&self, text: impl Display) {
        let mut stdout = io::stdout().lock();
        if let Err(error) = stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush()) {
            self.failure.send_replace(Some(error.kind()));
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<String>> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Log(Screen);

impl Write for Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        self.0.warn(String::from_utf8_lossy(event).trim_end());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
