//! Users' values as bytes. Their `Serialize` and `Deserialize` are fenced like any other code of theirs.

use std::any::{Any, TypeId};
use std::fmt::Display;
use std::time::Duration;

use frameloop_value::{BoundedBuffer, ValueError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use crate::base::fence;
use crate::base::log::OneLine;
use crate::base::time::time_is_paused;
use crate::model::{AnyValue, BoxError, Codec, Encoding, ReplayError, StateCodec, typed};

/// Longer than this, work on a state leaves the actors for another thread.
const SLOW: Duration = Duration::from_millis(1);

/// Reads a state into its place.
pub(crate) type Overwrite = Box<dyn FnMut(&[u8], Encoding, &mut AnyValue) -> Result<(), ReplayError> + Send>;

pub(crate) fn of<T: Serialize + DeserializeOwned + Send + 'static>() -> Codec {
    Codec {
        value_type: TypeId::of::<T>,
        encode: encode_any::<T>,
        decode: |bytes, encoding| Ok(Box::new(decode::<T>(bytes, encoding)?)),
        decode_same: |bytes, encoding| Ok(Box::new(decode_same::<T>(bytes, encoding)?)),
        checksum: |value| {
            fenced(|| {
                frameloop_value::checksum(downcast::<T>(value).map_err(<ValueError as serde::ser::Error>::custom)?)
            })
        },
    }
}

fn downcast<T: 'static>(value: &dyn Any) -> Result<&T, &'static str> {
    value.downcast_ref().ok_or("it has another type")
}

pub(crate) fn of_state<S: Serialize + DeserializeOwned + Send + 'static>() -> StateCodec {
    StateCodec { codec: of::<S>(), swap: |a, b| std::mem::swap(typed::<S>(a), typed(b)) }
}

/// For a state of the builder's own version, with [`decode_same`] or else [`decode_strictly`].
pub(crate) fn overwrite<S: 'static>(decode: fn(&[u8], Encoding) -> Result<S, String>) -> Overwrite {
    Box::new(move |bytes, encoding, state| {
        let new = decode(bytes, encoding).map_err(unreadable_state)?;
        fence::discard(std::mem::replace(typed::<S>(state), new));
        Ok(())
    })
}

pub(crate) fn overwrite_upgraded<Old: DeserializeOwned, S: 'static>(
    mut convert: impl FnMut(Old) -> Result<S, BoxError> + Send + 'static,
) -> Overwrite {
    Box::new(move |bytes, encoding, state| {
        let old = decode(bytes, encoding).map_err(unreadable_state)?;
        let converted =
            fence::catch(|| convert(old).map_err(|error| format!("failed: {}", OneLine(&error.to_string()))));
        let new = converted.unwrap_or_else(|panic| Err(panic.to_string()));
        let new = new.map_err(|problem| ReplayError::mismatch(format!("its upgrade {problem}")))?;
        fence::discard(std::mem::replace(typed::<S>(state), new));
        Ok(())
    })
}

pub(crate) fn unreadable_state(problem: String) -> ReplayError {
    ReplayError::mismatch(format!("its state cannot be read as the builder's: {problem}"))
}

fn encode_any<T: Serialize + 'static>(
    value: &dyn Any,
    encoding: Encoding,
    limit: usize,
    out: &mut Vec<u8>,
) -> Result<(), String> {
    let value = downcast::<T>(value)?;
    fenced(|| match encoding {
        Encoding::Named => frameloop_value::append(value, out, limit),
        Encoding::Compact => {
            let mut buffer = BoundedBuffer::new(out, limit);
            let result =
                postcard::to_io(value, &mut buffer).map(drop).map_err(<ValueError as serde::ser::Error>::custom);
            buffer.finish(result)
        }
    })
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8], encoding: Encoding) -> Result<T, String> {
    match encoding {
        Encoding::Named => fenced(|| frameloop_value::from_slice(bytes)),
        Encoding::Compact => match fenced(|| postcard::take_from_bytes(bytes))? {
            (value, []) => Ok(value),
            (_, rest) => Err(format!("{} bytes are left over", rest.len())),
        },
    }
}

/// Like [`decode`], but refuses a struct that has both lost a stored field and gained one.
pub(crate) fn decode_strictly<T: DeserializeOwned>(bytes: &[u8], encoding: Encoding) -> Result<T, String> {
    match encoding {
        Encoding::Named => fenced(|| frameloop_value::from_slice_strictly(bytes)),
        Encoding::Compact => decode(bytes, encoding),
    }
}

/// The same, also inside `tag`, `untagged` and `flatten`.
pub(crate) fn decode_same<T: Serialize + DeserializeOwned>(bytes: &[u8], encoding: Encoding) -> Result<T, String> {
    match encoding {
        Encoding::Named => fenced(|| frameloop_value::from_slice_unrenamed(bytes)),
        Encoding::Compact => decode(bytes, encoding),
    }
}

pub(crate) fn fenced<T, E: Display>(call: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    fence::catch(call).map_err(|panic| format!("it {panic}"))?.map_err(|error| error.to_string())
}

/// Notices when work on a loop's state has once been slow.
#[derive(Default)]
pub(crate) struct Stopwatch {
    pub was_slow: bool,
}

impl Stopwatch {
    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let output = work();
        // Under paused time no neighbour can be late, and no frame leaves its thread.
        self.was_slow |= began.elapsed() > SLOW && !time_is_paused();
        output
    }
}
