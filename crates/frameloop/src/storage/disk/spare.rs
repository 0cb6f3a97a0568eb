//! A few file descriptors that a process with loops to save keeps back, for when its clients have taken all others.
//!
//! A server that has run out keeps trying to accept, and takes any descriptor that stays free. So a spare is closed only
//! just before the file that needs it is opened, and is taken back as soon as that file is closed.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::sync::Mutex;

use crate::base::fence::lock;

/// A save has three open at once. The rest are for whoever else takes one while they are free.
const SPARE: usize = 8;

/// `ENFILE` and `EMFILE`, which are the same on every Unix.
const OUT_OF_DESCRIPTORS: [i32; 2] = [23, 24];

/// `None` while no loop saves to a file.
static KEPT: Mutex<Option<Vec<File>>> = Mutex::new(None);

thread_local! {
    /// Set while this thread's save has its turn with the spares.
    static MAY_BORROW: Cell<bool> = const { Cell::new(false) };
}

/// A file of a save. Closing it makes up for a spare that is missing.
pub(crate) struct OpenFile {
    file: File,
    /// It is dropped after the file.
    _refill: Refill,
}

struct Refill;

impl Drop for Refill {
    fn drop(&mut self) {
        if let Some(kept) = &mut *lock(&KEPT) {
            fill(kept);
        }
    }
}

impl Deref for OpenFile {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

pub(crate) fn keep() {
    fill(lock(&KEPT).get_or_insert_default());
}

pub(crate) fn release() {
    *lock(&KEPT) = None;
}

fn fill(kept: &mut Vec<File>) {
    let missing = SPARE - kept.len();
    kept.extend(std::iter::repeat_with(|| File::open("/dev/null")).take(missing).map_while(Result::ok));
}

fn is_lacking<T>(result: &io::Result<T>) -> bool {
    let code = result.as_ref().err().and_then(io::Error::raw_os_error);
    cfg!(unix) && code.is_some_and(|code| OUT_OF_DESCRIPTORS.contains(&code))
}

/// Opens a file. When [`if_needed`] tries again, it does so in the place of a spare if it must.
pub(crate) fn open(open: impl Fn() -> io::Result<File>) -> io::Result<OpenFile> {
    let refill = Refill;
    let mut opened = open();
    for _ in 0..SPARE {
        if !MAY_BORROW.get() || !is_lacking(&opened) {
            break;
        }
        // The lock keeps another save from refilling the gap.
        let mut kept = lock(&KEPT);
        let Some(spare) = kept.as_mut().and_then(Vec::pop) else { break };
        drop(spare);
        opened = open();
    }
    Ok(OpenFile { file: opened?, _refill: refill })
}

/// Calls `save`, and if that lacks a descriptor, calls it again with the use of the spare ones. Such saves take turns.
pub(crate) fn if_needed<T>(save: impl Fn() -> io::Result<T>) -> io::Result<T> {
    static TURN: Mutex<()> = Mutex::new(());
    let mut result = save();
    if is_lacking(&result) {
        let _turn = lock(&TURN);
        MAY_BORROW.set(true);
        result = save();
        MAY_BORROW.set(false);
    }
    result
}
