//! The names of fields and variants that one connection has used, numbered in the order of their first use.

use crate::view::{MAX_NAME_BYTES, MAX_NAMES, Result, ViewError};

/// How many names are found by their address. Any other takes a binary search.
const CACHED: usize = 64;

#[derive(Debug)]
pub(in crate::view) struct Names {
    list: Vec<&'static str>,
    /// Their numbers, in the order of the names.
    sorted: Vec<u16>,
    /// By a hash of a name's address: that very string, and its number.
    cache: Box<[(Option<&'static str>, u16); CACHED]>,
}

impl Default for Names {
    fn default() -> Self {
        Self { list: Vec::new(), sorted: Vec::new(), cache: Box::new([(None, 0); CACHED]) }
    }
}

impl Names {
    pub fn list(&self) -> &[&'static str] {
        &self.list
    }

    #[inline]
    pub fn id(&mut self, name: &'static str) -> Result<u16> {
        let hash = (name.as_ptr().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = (hash >> (u64::BITS - CACHED.ilog2())) as usize;
        match self.cache[slot] {
            (Some(cached), id) if std::ptr::eq(cached, name) => Ok(id),
            _ => self.look_up(name, slot),
        }
    }

    fn look_up(&mut self, name: &'static str, slot: usize) -> Result<u16> {
        let id = match self.sorted.binary_search_by_key(&name, |id| self.list[usize::from(*id)]) {
            Ok(index) => self.sorted[index],
            Err(_) if self.list.len() >= MAX_NAMES || name.len() > MAX_NAME_BYTES => {
                let limit = format!("{MAX_NAMES} names of fields and variants, or one of over {MAX_NAME_BYTES} bytes");
                return Err(ViewError::new(format_args!("it has over {limit}")));
            }
            Err(index) => {
                let id = self.list.len() as u16;
                self.sorted.insert(index, id);
                self.list.push(name);
                id
            }
        };
        self.cache[slot] = (Some(name), id);
        Ok(id)
    }
}
