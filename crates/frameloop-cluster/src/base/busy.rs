use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

/// Remembers for which keys some work is still under way, so that it is not begun twice.
pub(crate) struct Busy<K>(HashMap<K, Weak<()>>);

/// The work is under way for as long as this, or a clone of it, lives.
#[derive(Clone, Default)]
pub(crate) struct Token(Arc<()>);

impl<K> Default for Busy<K> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq> Busy<K> {
    /// Returns `None` if work for this key is under way already.
    pub fn begin(&mut self, key: K) -> Option<Token> {
        if self.contains(&key) {
            return None;
        }
        let token = Token::default();
        self.insert(key, &token);
        Some(token)
    }

    pub fn insert(&mut self, key: K, token: &Token) {
        self.0.retain(|_, token| token.strong_count() > 0);
        self.0.insert(key, Arc::downgrade(&token.0));
    }

    pub fn contains(&self, key: &K) -> bool {
        self.0.get(key).is_some_and(|token| token.strong_count() > 0)
    }
}
