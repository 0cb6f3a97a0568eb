//! Standard input as lines of text, however it was typed or saved.

use std::io::{self, BufRead, Read};
use std::thread;

use tokio::sync::mpsc;

/// Far more than any command needs. The rest of a longer line is skipped, never stored.
const MAX_LINE_BYTES: usize = 1_024;

/// A line without the space around it, or why it cannot be read.
pub type Line = Result<String, String>;

/// Reads on a thread of its own: a read cannot be cancelled, and one on tokio's pool would hold up the exit.
pub fn from_stdin(on_line: impl Fn() + Send + 'static) -> io::Result<mpsc::Receiver<Line>> {
    let (sender, lines) = mpsc::channel(16);
    thread::Builder::new().name("stdin".into()).spawn(move || {
        let mut stdin = io::stdin().lock();
        loop {
            let (line, go_on) = match next(&mut stdin) {
                Ok(Some(line)) => (line, true),
                Ok(None) => return,
                Err(error) => (Err(format!("cannot read standard input, so the console is closed: {error}")), false),
            };
            on_line();
            if sender.blocking_send(line).is_err() || !go_on {
                return;
            }
        }
    })?;
    Ok(lines)
}

fn next(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    let mut bytes = Vec::new();
    if input.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    if bytes.len() > MAX_LINE_BYTES && !bytes.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        return Ok(Some(Err(format!("it is longer than {MAX_LINE_BYTES} bytes: write one command a line"))));
    }
    Ok(Some(match str::from_utf8(&bytes) {
        // Scripts that were joined with `cat` can have a byte order mark on any line.
        Ok(text) if !text.contains('\0') => Ok(text.trim_start_matches('\u{feff}').trim().to_owned()),
        _ => Err("it is not UTF-8 text: save the script as UTF-8".to_owned()),
    }))
}
