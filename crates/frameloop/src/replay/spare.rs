//! A few file descriptors that a process with loops to save keeps back, for when its clients have taken all others.

use std::fs::File;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use crate::base::fence::lock;

/// A save has three open at once. The rest are for whoever else takes one while they are free.
const SPARE: usize = 8;

/// Other saves can take them too, and soon give them back.
const TRIES: usize = 50;
const BETWEEN_TRIES: Duration = Duration::from_millis(10);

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

fn is_lacking<T>(result: &io::Result<T>) -> bool {
    let code = result.as_ref().err().and_then(io::Error::raw_os_error);
    cfg!(unix) && code.is_some_and(|code| OUT_OF_DESCRIPTORS.contains(&code))
}

/// Calls `save`, and if that lacks a descriptor, calls it again with the spare ones closed. Such saves take turns.
pub(super) fn if_needed<T>(save: impl Fn() -> io::Result<T>) -> io::Result<T> {
    static TURN: Mutex<()> = Mutex::new(());
    let mut result = save();
    if !is_lacking(&result) {
        return result;
    }
    let _turn = lock(&TURN);
    for _ in 0..TRIES {
        if let Some(kept) = &mut *lock(&KEPT) {
            kept.clear();
        }
        result = save();
        if let Some(kept) = &mut *lock(&KEPT) {
            fill(kept);
        }
        if !is_lacking(&result) {
            break;
        }
        std::thread::sleep(BETWEEN_TRIES);
    }
    result
}
