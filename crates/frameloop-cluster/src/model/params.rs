//! A match's parameters, as they are stored.

use frameloop::BoxError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::model::error::check_size;

/// Parameters are read with each claim, so they must be small.
const MAX_BYTES: usize = 64 << 10;

/// Starts the exact encoding. MessagePack never uses this byte, so it tells the two encodings apart.
const EXACT: u8 = 0xc1;

/// What a new match's row gets.
pub(crate) struct NewParams {
    /// Encoded as a state is.
    pub exact: Vec<u8>,
    /// Plain MessagePack, which is what the first schema has, and what its nodes read during a deploy.
    pub plain: Vec<u8>,
}

impl NewParams {
    pub fn encode(params: &impl Serialize) -> Result<Self, Error> {
        let encoded = frameloop_value::to_vec(params);
        let mut exact = encoded.map_err(|error| Error::invalid(format!("the parameters cannot be stored: {error}")))?;
        check_size("the encoding of the parameters", exact.len(), MAX_BYTES)?;
        exact.insert(0, EXACT);
        let plain = rmp_serde::to_vec_named(params).ok().filter(|plain| plain.len() <= MAX_BYTES);
        Ok(Self { exact, plain: plain.unwrap_or(vec![EXACT]) })
    }
}

/// Reads either encoding.
pub(crate) fn decode<P: DeserializeOwned>(bytes: &[u8]) -> Result<P, BoxError> {
    let decoded = match bytes {
        [EXACT, exact @ ..] => frameloop_value::from_slice(exact).map_err(|error| error.to_string()),
        plain => rmp_serde::from_slice(plain).map_err(|error| error.to_string()),
    };
    decoded
        .map_err(|error| format!("its parameters cannot be read as a {}: {error}", std::any::type_name::<P>()).into())
}
