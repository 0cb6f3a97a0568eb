//! Ports whose values go into files.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{BoxError, Codec};
use crate::ports::{Input, Job, JobAnswer, Output, StepInput};
use crate::storage::format::codec;

impl<T: Serialize + DeserializeOwned + Send + 'static> Input<T> {
    /// Like [`new`](Self::new), for values that go into recordings and snapshots.
    ///
    /// A value can still carry a reply channel, as a field `#[serde(skip)] reply: Option<oneshot::Sender<_>>`.
    pub fn serializable(name: impl AsRef<str>, capacity: usize) -> Self {
        Self::with_codec(name.as_ref(), capacity, Some(codec::of::<T>()))
    }
}

impl<T: Serialize + DeserializeOwned + Send + 'static> Output<T> {
    /// Like [`new`](Self::new), and a snapshot holds the kept events too, so that readers can resume after a restore.
    pub fn serializable(name: impl AsRef<str>, capacity: usize) -> Self {
        Self::with_codec(name.as_ref(), capacity, Some(codec::of::<T>()))
    }
}

impl<T: Serialize + DeserializeOwned + Clone + Send + 'static> StepInput<T> {
    /// Like [`new`](Self::new), for values that go into recordings and snapshots.
    pub fn serializable(name: impl AsRef<str>, seats: usize) -> Self {
        Self::with_codec(name.as_ref(), seats, Some(codec::of::<T>()))
    }
}

impl<Q, A> Job<Q, A>
where
    Q: Serialize + DeserializeOwned + Clone + Send + 'static,
    A: Serialize + DeserializeOwned + Send + 'static,
{
    /// Like [`new`](Self::new), for requests that go into snapshots, and answers that go into recordings.
    pub fn serializable<F>(name: impl AsRef<str>, limit: usize, work: impl Fn(Q) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<A, BoxError>> + Send + 'static,
    {
        Self::of_async(name.as_ref(), limit, Some(Self::codecs()), work)
    }

    /// Like [`blocking`](Self::blocking), for requests that go into snapshots, and answers that go into recordings.
    pub fn serializable_blocking(
        name: impl AsRef<str>,
        limit: usize,
        work: impl Fn(Q) -> Result<A, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self::of_blocking(name.as_ref(), limit, Some(Self::codecs()), work)
    }

    fn codecs() -> (Codec, Codec) {
        (codec::of::<Q>(), codec::of::<JobAnswer<A>>())
    }
}
