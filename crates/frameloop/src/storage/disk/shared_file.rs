//! A recording's file that holds a descriptor only if there is one to spare.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tokio::sync::{Semaphore, SemaphorePermit};

/// How many recordings keep their files open. A process often has 1,024 descriptors in all, and needs them for players.
static KEPT_OPEN: Semaphore = Semaphore::const_new(32);

pub(crate) struct SharedFile {
    path: PathBuf,
    /// Without a permit, it is open only from a write to the next flush.
    file: Option<File>,
    permit: Option<SemaphorePermit<'static>>,
    length: u64,
}

impl SharedFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let permit = KEPT_OPEN.try_acquire().ok();
        let file = Some(File::create_new(&path)?).filter(|_| permit.is_some());
        Ok(Self { path, file, permit, length: 0 })
    }

    fn reopen(&self) -> io::Result<File> {
        let file = File::options().append(true).open(&self.path)?;
        if file.metadata()?.len() == self.length {
            Ok(file)
        } else {
            Err(io::Error::other("something else has changed the file"))
        }
    }
}

impl Write for SharedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = self.file.take().map_or_else(|| self.reopen(), Ok)?;
        self.file.insert(file).write(bytes).inspect(|written| self.length += *written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.take_if(|_| self.permit.is_none());
        Ok(())
    }
}
