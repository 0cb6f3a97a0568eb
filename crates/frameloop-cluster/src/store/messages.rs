//! Messages between nodes. Whoever deletes one has it: its recipient, or its sender who gives up. So it is delivered at most
//! once.

use std::time::Duration;

use super::{Dialect, Store};
use crate::{Error, NodeId};

/// With the size of a message, it bounds the memory that one look takes.
const MAX_AT_ONCE: usize = 64;

pub(crate) struct Message {
    pub recipient: NodeId,
    pub sender: NodeId,
    /// The number that its sender gave a request, and that the reply repeats.
    pub number: u64,
    pub is_reply: bool,
    pub body: Vec<u8>,
}

impl Store {
    /// After `lifetime`, it is not delivered.
    pub(crate) async fn post(&self, message: &Message, lifetime: Duration) -> Result<(), Error> {
        let mut sql = self.sql();
        let &Message { recipient, sender, number, is_reply, ref body } = message;
        let values = [sql.bind(recipient), sql.bind(sender), sql.bind(number), sql.bind(is_reply), sql.bind(&**body)];
        let text = format!(
            "INSERT INTO frameloop_messages (recipient, sender, number, is_reply, body, expires) VALUES ({}, {} + {})",
            values.join(", "),
            sql.now(),
            sql.bind(lifetime)
        );
        self.execute("send a message", sql, text).await
    }

    /// Says whether the request was still there, and so will never be delivered.
    pub(crate) async fn withdraw(&self, request: &Message) -> Result<bool, Error> {
        let mut sql = self.sql();
        let key = [sql.bind(request.recipient), sql.bind(request.sender), sql.bind(request.number)].join(", ");
        let text = format!(
            "DELETE FROM frameloop_messages WHERE (recipient, sender, number) = ({key}) AND NOT is_reply RETURNING number"
        );
        Ok(!self.column::<i64>("withdraw a message", sql, text).await?.is_empty())
    }

    /// Also says whether more may be waiting.
    pub(crate) async fn collect(&self, recipient: NodeId) -> Result<(Vec<Message>, bool), Error> {
        const ACTION: &str = "collect messages";
        let due = || {
            let mut sql = self.sql();
            let recipient = sql.bind(recipient);
            let now = sql.now();
            let text = format!(
                "SELECT recipient, sender, number, is_reply FROM frameloop_messages
                 WHERE recipient = {recipient} AND expires > {now} ORDER BY is_reply DESC, number LIMIT {MAX_AT_ONCE}"
            );
            (sql, text)
        };
        let (sql, text) = due();
        if sql.dialect == Dialect::Sqlite && self.fetch::<()>(ACTION, sql, text).await?.is_empty() {
            return Ok((Vec::new(), false));
        }
        let (sql, due) = due();
        let text = format!(
            "DELETE FROM frameloop_messages WHERE (recipient, sender, number, is_reply) IN ({due})
             RETURNING sender, number, is_reply, body"
        );
        let message = |(sender, number, is_reply, body): (_, i64, _, _)| Message {
            recipient,
            sender: NodeId::of(sender),
            number: number.cast_unsigned(),
            is_reply,
            body,
        };
        let messages: Vec<_> = self.fetch(ACTION, sql, text).await?.into_iter().map(message).collect();
        let is_full = messages.len() == MAX_AT_ONCE;
        Ok((messages, is_full))
    }

    /// Deletes what dead nodes have left. The minute lets a live sender withdraw its own, and so know its fate.
    pub(crate) async fn sweep(&self) -> Result<(), Error> {
        let sql = self.sql();
        let text = format!("DELETE FROM frameloop_messages WHERE expires < {} - 60000", sql.now());
        self.execute("delete old messages", sql, text).await
    }
}
