//! Players' ids, of which none is ever given to two people.
//!
//! | ids | whose |
//! | --- | --- |
//! | 0 | the console's |
//! | from 1 | the senders of keys, counted by connection; in a cluster, from the node's number times 2^28 |
//! | from 2^52 to below 2^53, where JavaScript's integers end | guests', each made from a secret |

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::game::PlayerId;
use crate::room::{CONSOLE_PLAYER, Proof};

const FIRST_GUEST: u64 = 1 << 52;
const IDS_OF_A_NODE: u64 = 1 << 28;
/// In hexadecimal, 128 bits.
const MIN_SECRET_BYTES: usize = 32;

static NEXT_PLAYER: AtomicU64 = AtomicU64::new(CONSOLE_PLAYER.0 + 1);

pub fn next_player() -> PlayerId {
    PlayerId(NEXT_PLAYER.fetch_add(1, Ordering::Relaxed))
}

/// Call it before serving a restored match.
///
/// No save knows the ids that were given out after it. So the count goes on from the microseconds since 1970, which
/// an earlier run cannot have reached.
pub fn skip_used_ids() {
    let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    NEXT_PLAYER.fetch_max(micros as u64 % FIRST_GUEST, Ordering::Relaxed);
}

/// Call it before serving as a node of a cluster. No node's number is given twice, and each has 2^28 ids to itself.
pub fn use_ids_of_node(node: u64) {
    NEXT_PLAYER.store(node % (FIRST_GUEST / IDS_OF_A_NODE) * IDS_OF_A_NODE + 1, Ordering::Relaxed);
}

/// All that the server keeps of a guest's secret, which is hashed as it is read.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Identity {
    pub player: PlayerId,
    pub proof: Proof,
}

impl TryFrom<String> for Identity {
    type Error = &'static str;

    fn try_from(secret: String) -> Result<Self, Self::Error> {
        if secret.len() < MIN_SECRET_BYTES {
            return Err("the secret is too short");
        }
        let hash: [u8; 32] = Sha256::new().chain_update("arena player ").chain_update(secret).finalize().into();
        let number = u64::from_le_bytes(std::array::from_fn(|index| hash[index]));
        let proof = std::array::from_fn(|index| hash[16 + index]);
        Ok(Self { player: PlayerId(FIRST_GUEST + number % FIRST_GUEST), proof })
    }
}
