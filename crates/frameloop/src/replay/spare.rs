//! A few file descriptors that a process with loops to save keeps back, for when its clients have taken all others.

use std::fs::File;
use std::io;
use std::sync::Mutex;

use crate::base::fence::lock;

/// A save has three open at once. The rest are for whoever else takes one while they are free.
const SPARE: usize = 8;

/// `ENFILE` and `EMFILE`, which are the same on every Unix.
const OUT_OF_DESCRIPTORS: [i32; 2] = [23, 24];

/// `None` while no loop saves to a file.
static KEPT: Mutex<Option<Vec<File>>> = Mutex::new(None);

pub(super) fn keep() {
    fill(lock(&KEPT).get_or_insert_default());
}

pub(super) fn release() {
    *lock(&KEPT) = None;
}

fn fill(kept: &mut Vec<File>) {
    let missing = SPARE - kept.len();
    kept.extend(std::iter::repeat_with(|| File::open("/dev/null")).take(missing).map_while(Result::ok));
}

pub(super) fn is_lacking(error: &io::Error) -> bool {
    cfg!(unix) && error.raw_os_error().is_some_and(|code| OUT_OF_DESCRIPTORS.contains(&code))
}

/// Closes them for as long as `save` runs. Such saves take turns.
pub(super) fn lend<T>(save: impl FnOnce() -> T) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = lock(&TURN);
    if let Some(kept) = &mut *lock(&KEPT) {
        kept.clear();
    }
    let result = save();
    if let Some(kept) = &mut *lock(&KEPT) {
        fill(kept);
    }
    result
}
