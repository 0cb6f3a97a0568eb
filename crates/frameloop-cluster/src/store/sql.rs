//! One text for both databases: its parameters, and the few phrases in which they differ.

use std::time::Duration;

use crate::NodeId;
use crate::base::time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(all(feature = "postgres", feature = "sqlite")), allow(dead_code))]
pub(super) enum Dialect {
    Postgres,
    Sqlite,
}

pub(super) enum Value {
    Bool(bool),
    Number(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

/// What goes with a statement's text. No value but a paused clock's is ever part of the text itself.
pub(super) struct Sql {
    pub dialect: Dialect,
    pub values: Vec<Value>,
    /// How many bytes of blobs it carries, either way.
    pub bytes: usize,
    /// Whether the same text will come again, so that it is worth keeping prepared.
    pub recurs: bool,
    /// Under paused time, SQLite goes by tokio's clock, so that a test can wait for a lease.
    pub paused_now_ms: Option<u128>,
}

impl Sql {
    pub fn new(dialect: Dialect) -> Self {
        let paused_now_ms = if dialect == Dialect::Sqlite { time::paused_date_ms() } else { None };
        Self { dialect, values: Vec::new(), bytes: 0, recurs: true, paused_now_ms }
    }

    /// Whether to keep the statement prepared.
    pub fn is_worth_keeping(&self) -> bool {
        self.recurs && self.paused_now_ms.is_none()
    }

    /// Returns what stands for the value in the text.
    pub fn bind(&mut self, value: impl Into<Value>) -> String {
        let value = value.into();
        if let Value::Bytes(Some(bytes)) = &value {
            self.bytes += bytes.len();
        }
        self.values.push(value);
        format!("${}", self.values.len())
    }

    /// A `VALUES` list, which must not be empty.
    pub fn rows<const N: usize>(&mut self, rows: impl IntoIterator<Item = [Value; N]>) -> String {
        let rows: Vec<_> = rows.into_iter().map(|row| row.map(|value| self.bind(value)).join(", ")).collect();
        self.recurs &= rows.len() == 1;
        format!("VALUES ({})", rows.join("), ("))
    }

    /// A `VALUES` list of one column, which must not be empty.
    pub fn list(&mut self, texts: &[impl AsRef<str>]) -> String {
        self.rows(texts.iter().map(|text| [text.as_ref().into()]))
    }

    /// A condition that the row's game version is none of these.
    pub fn version_is_not_in(&mut self, versions: &[String]) -> String {
        if versions.is_empty() { "TRUE".into() } else { format!("game_version NOT IN ({})", self.list(versions)) }
    }

    /// The database's time, in milliseconds.
    pub fn now(&self) -> String {
        match (self.dialect, self.paused_now_ms) {
            (Dialect::Postgres, _) => "CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)".into(),
            (Dialect::Sqlite, None) => "CAST(unixepoch('subsec') * 1000 AS INTEGER)".into(),
            (Dialect::Sqlite, Some(now_ms)) => now_ms.to_string(),
        }
    }

    /// A new epoch for each row of a `SELECT`. In SQLite, a trigger counts it once a row has it.
    pub fn next_epoch(&self) -> &'static str {
        match self.dialect {
            Dialect::Postgres => "nextval('frameloop_epochs')",
            Dialect::Sqlite => "(SELECT last FROM frameloop_epochs) + row_number() OVER ()",
        }
    }

    /// Ends a `SELECT` whose rows are about to be changed. SQLite has one writer at a time anyway.
    pub fn skip_locked(&self) -> &'static str {
        match self.dialect {
            Dialect::Postgres => "FOR UPDATE SKIP LOCKED",
            Dialect::Sqlite => "",
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<u64> for Value {
    fn from(value: u64) -> Self {
        Self::Number(Some(value.try_into().unwrap_or(i64::MAX)))
    }
}

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        (value as u64).into()
    }
}

impl From<NodeId> for Value {
    fn from(node: NodeId) -> Self {
        u64::from(node).into()
    }
}

impl From<Duration> for Value {
    fn from(time: Duration) -> Self {
        Some(time).into()
    }
}

impl From<Option<Duration>> for Value {
    fn from(time: Option<Duration>) -> Self {
        Self::Number(time.map(|time| time.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

/// PostgreSQL's text holds no NUL, and one would fail a whole batch.
impl From<Option<&str>> for Value {
    fn from(text: Option<&str>) -> Self {
        Self::Text(text.map(|text| text.replace('\0', "\u{fffd}")))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Some(text).into()
    }
}

impl From<Option<&[u8]>> for Value {
    fn from(bytes: Option<&[u8]>) -> Self {
        Self::Bytes(bytes.map(<[u8]>::to_vec))
    }
}

impl From<&[u8]> for Value {
    fn from(bytes: &[u8]) -> Self {
        Some(bytes).into()
    }
}
