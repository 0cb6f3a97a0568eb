//! The methods that save a loop, and go on from a snapshot.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::{Builder, Handle};
use crate::base::shield::shield;
use crate::link::Gate;
use crate::model::{BoxError, Encoding, Error};
use crate::sim::Sim;
use crate::storage::format::codec;
use crate::storage::saving::autosave::AutosaveRules;
use crate::storage::saving::capture::Capture;
use crate::storage::saving::destination::Store;
use crate::storage::saving::keeper::{Keeper, Keeping};
use crate::storage::saving::restore::Restore;
use crate::storage::saving::snapshot::Snapshot;

/// # Saving and restoring
impl<S: Send + 'static> Builder<S> {
    /// Saves a snapshot to this path once in each `period` of real time, so that a crash loses about that much; and at
    /// the end. All that [`save_on_end`](Self::save_on_end) says of the path holds here too.
    ///
    /// Each loop has a moment of its own within the period. A loop in which nothing has changed is not saved again, and
    /// sets no timer. A save that fails is logged, shows in [`Status::save_error`](crate::Status::save_error) and is tried
    /// again a period later, and the earlier file stays. [`spawn`](Self::spawn) refuses a period that is not from 1 ms to a
    /// day.
    pub fn save_every(self, period: Duration, path: impl Into<PathBuf>) -> Self
    where
        S: Serialize + DeserializeOwned,
    {
        self.autosave(|autosave| autosave.to_file = Some((path.into(), period)))
    }

    /// [Restores](Self::restore) the snapshot at this path if there is one, and else starts a new match. Give it the path
    /// that the loop [saves to](Self::save_every).
    ///
    /// If the saved match is over, its file is renamed to `NAME.finished-RANDOM`, and a new match starts.
    /// [`spawn`](Self::spawn) refuses a file that cannot be read, and leaves it as it is.
    pub fn restore_if_exists(self, path: impl Into<PathBuf>) -> Self
    where
        S: DeserializeOwned,
    {
        self.restoring(Restore::IfExists(path.into()))
    }

    /// Saves a snapshot to this path when the loop ends, before its end hook. To go on with that match at the next
    /// start, add [`restore_if_exists`](Self::restore_if_exists).
    ///
    /// A loop also saves when its runtime shuts down, as when `main` returns: it finishes its frame first. Only a loop
    /// whose async system is waiting cannot, and that one keeps its earlier save.
    ///
    /// A save replaces only an earlier one of the same match. [`spawn`](Self::spawn) makes the folder. It refuses a
    /// path that cannot be written, that is not a file, that another loop of this process saves to, or that holds
    /// anything but a save of the match which this loop is restored from. It also refuses an input, a step input or a
    /// job that is not [`serializable`](crate::Input::serializable).
    ///
    /// The earlier file stays:
    ///
    /// - After a fault that ends the loop.
    /// - If the snapshot cannot be made or written, or writing outlasts the grace period, counted from when it gets its
    ///   turn. A save that has timed out never lands.
    /// - If the snapshot does not [come back as it was](Self::compare_saves), or another process has saved there since.
    /// - If a fault has paused the loop or an `update` has panicked, until a resume, a frame or an `update` has gone on
    ///   from that state.
    ///
    /// In the last two cases, the loop's last save is kept beside that file, as `NAME.rejected-RANDOM`. A failure is
    /// logged, [`join`](crate::Loop::join) returns the state with an error that names any such file, and
    /// [`Host::shutdown`](crate::Host::shutdown) names the loop.
    ///
    /// A save follows a symbolic link, writes a draft, syncs it and renames it, so a kill in mid-save leaves the
    /// earlier file whole. The next start removes such drafts. Only its owner can read the file. On Unix, a save locks
    /// the file while it checks whose it is, and the process keeps 8 descriptors back, so that it can save when clients
    /// have taken all the others.
    pub fn save_on_end(self, path: impl Into<PathBuf>) -> Self
    where
        S: Serialize + DeserializeOwned,
    {
        self.autosave(|autosave| autosave.on_end = Some(path.into()))
    }

    /// Saves regularly by calling `store`, for example to write to a database. Use either this or
    /// [`save_every`](Self::save_every), whose timing it has.
    ///
    /// `store` gets one snapshot at a time, each newer than the one before, and none that does not read back or that a fault
    /// has left half changed. The last has an [`end_reason`](Snapshot::end_reason), and there is no such after a fault or a
    /// [hand-over](crate::Handle::snapshot_and_stop). A call that fails, panics or outlasts the grace period counts as a
    /// save that has failed.
    ///
    /// If the runtime shuts down under the loop, the last call is cancelled where it first has to wait. So
    /// await the shutdown of a loop that has a store.
    pub fn store_every<F>(self, period: Duration, store: impl Fn(Snapshot) -> F + Send + Sync + 'static) -> Self
    where
        S: Serialize + DeserializeOwned,
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let store = Store::new(Box::new(move |snapshot| Box::pin(store(snapshot))));
        self.autosave(|autosave| autosave.to_store = Some((store, period)))
    }

    /// Goes on from a snapshot: its state, timer, switches and what its ports held take the place of the builder's. The
    /// loop starts paused if the saved one was, or the builder says so.
    ///
    /// | which wins | with the same game version | in an [upgrade](Self::upgrade_from) |
    /// | --- | --- | --- |
    /// | the frame rate | the snapshot's | the builder's if it declares another than the old one did, or else the snapshot's |
    /// | a schedule's rate | the snapshot's; declaring another is refused | the same as for the frame rate |
    /// | the speed | the snapshot's | the snapshot's |
    /// | [`catch_up`](Self::catch_up) | the builder's, unless a command had changed it | the same |
    ///
    /// [`spawn`](Self::spawn) reads the state, on the calling thread. It refuses a snapshot:
    ///
    /// - Of a version that the builder cannot upgrade from.
    /// - Of the same game version, if its schedules or ports are not the builder's, or a field looks renamed: a struct has
    ///   both lost a stored field and gained one.
    /// - Of a match that has stopped itself. One that has only reached its [`stop_at`](Self::stop_at) can go on under a later
    ///   one, or none.
    ///
    /// If the saved loop went on running after the snapshot, the restored one starts a new
    /// [branch](crate::Status::branch). A snapshot from a hand-over or from the loop's end goes on in the same branch.
    pub fn restore(self, snapshot: Snapshot) -> Self
    where
        S: DeserializeOwned,
    {
        self.restoring(Restore::From(snapshot))
    }

    /// Chooses how the state and the ports' values are stored in new files. Files are read as they were written.
    ///
    /// With [`Encoding::Named`], you can add a field that has a default, move or remove a field, and insert a variant,
    /// all within one [game version](Self::game_version). A struct that has both lost a stored field and gained one
    /// looks renamed, so [`spawn`](Self::spawn) refuses it and names the fields. Add `#[serde(alias = "old_name")]`, or
    /// count the game version up.
    ///
    /// A rename goes unnoticed in these cases:
    ///
    /// - It is inside a `tag`, `untagged` or `flatten` type in the state, and the builder neither saves nor has
    ///   [`capture_state`](Self::capture_state).
    /// - The new field has `skip_serializing`. The same goes for `skip_serializing_if`, in a struct that uses `flatten`
    ///   or left a field out.
    /// - A flattened map takes the old name, or two fields swap their names.
    /// - serde takes the missing field for a choice: a flattened `Option` becomes `None`, or an `untagged` enum a later variant.
    /// - Too much has changed at once inside `tag`, `untagged` or `flatten` types. The check asks about 128 fields, and
    ///   makes 128 guesses at the variants that old tags stand for, or more in a state under 128 KiB. A new `rename_all`
    ///   takes one guess for each variant, and any other new name up to one for each variant of its enum.
    ///
    /// A recording's checksums follow the order of the fields. To replay one after a field was added, moved or removed,
    /// count the game version up, and give it an [upgrade](Self::upgrade_from).
    pub fn encoding(self, encoding: Encoding) -> Self {
        self.storage(|setup| setup.rules.encoding = encoding)
    }

    /// Sets how many bytes the state, or one value in a port, may take in a file. Saving a larger one fails as soon as
    /// it gets that far. The default, and the most, is 1 GiB.
    pub fn max_saved_bytes(self, bytes: usize) -> Self {
        self.storage(|setup| setup.rules.max_bytes = bytes)
    }

    /// Says whether a save fails unless it comes back as the value that was saved, which it does by default.
    ///
    /// Each save is read back, and the copy must serialize as the original does, whatever the order of maps and hash
    /// sets. That catches what serde itself cannot read back, such as an `untagged` variant that passes for an earlier
    /// one, or a `u128` inside `tag`, `untagged` or `flatten`. A state or a value of over 64 MiB is not read back.
    ///
    /// Turn the comparison off for types that are meant to change in saving. You must also do so for a set that cannot
    /// be recognized as one, because it is not built on std's or hashbrown's, or a hand-written `Serialize` walks it. A
    /// save must then only be readable, and rewinds and the default checksum compare states as they come back.
    ///
    /// No check can see what serde does not show. An `Arc` or an `Rc` that is held twice comes back as two. Of two
    /// `untagged` variants that serialize alike, such as `Gold(u32)` and `Gems(u32)`, the later comes back as the
    /// earlier.
    pub fn compare_saves(self, compares: bool) -> Self {
        self.storage(|setup| setup.rules.compares = compares)
    }

    /// Starts the loop in this [branch](crate::Status::branch), unless a restore gives it a higher one. It is for a
    /// snapshot that is restored more than once, so that each of the timelines has a number of its own.
    pub fn first_branch(self, branch: u64) -> Self {
        self.storage(|setup| setup.first_branch = branch)
    }

    /// Whether it has an [end hook](Self::on_end), which whoever starts the match elsewhere may want to wait for.
    pub fn has_end_hooks(&self) -> bool {
        !self.settings.on_end.is_empty()
    }

    /// Puts the loop into the care of whoever runs its match across processes. A cluster's node does this for you.
    ///
    /// The keeper's gate becomes the loop's, and it [stores](Keeper::store) a snapshot in each `period` and at the end. So
    /// [`spawn`](Self::spawn) refuses a builder that also has a [`gate`](Self::gate), [`save_every`](Self::save_every) or
    /// [`store_every`](Self::store_every). Besides:
    ///
    /// - A restored match keeps its own pause, whether or not the builder is [`paused`](Self::paused).
    /// - [`Host::shutdown`](crate::Host::shutdown) ends the loop as [`HandedOver`](crate::EndReason::HandedOver), and the keeper gets
    ///   that snapshot.
    /// - The end hooks wait for the keeper, which [says how the loop has ended](Keeper::confirm_end).
    pub fn kept_by(self, keeper: Arc<dyn Keeper>, gate: &Gate, period: Duration) -> Self
    where
        S: Serialize + DeserializeOwned,
    {
        self.autosave(|_| {}).storage(|setup| setup.keeping = Some(Keeping { keeper, gate: gate.clone(), period }))
    }

    fn autosave(self, change: impl FnOnce(&mut AutosaveRules)) -> Self
    where
        S: Serialize + DeserializeOwned,
    {
        let overwrite = Some(codec::overwrite(codec::decode_same::<S>));
        let none = AutosaveRules { codec: codec::of::<S>(), overwrite, on_end: None, to_file: None, to_store: None };
        self.storage(|setup| change(setup.autosave.get_or_insert(none)))
    }

    fn restoring(self, restore: Restore) -> Self
    where
        S: DeserializeOwned,
    {
        self.storage(|setup| {
            setup.overwrite.get_or_insert_with(|| codec::overwrite(codec::decode_strictly::<S>));
            setup.restore = Some(restore);
        })
    }
}

/// # Snapshots
impl<S: Serialize + DeserializeOwned + Send + 'static> Handle<S> {
    /// Takes a snapshot between frames, of the frame where the loop stands. The loop waits while the state is encoded on
    /// another thread, and goes on while the snapshot is read back and compared.
    ///
    /// # Errors
    ///
    /// If the state or a value in a port cannot be serialized, passes [its limit](crate::Builder::max_saved_bytes) or does
    /// not [come back as it was](crate::Builder::compare_saves); if a port that is not
    /// [`serializable`](crate::Input::serializable) holds values; and those of [every command](Handle#errors).
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        let link = self.link().clone();
        let take = move |sim: &mut Sim, now| {
            sim.check_whole()?;
            Ok(Capture::new(sim, &link, now, codec::of::<S>(), None)?)
        };
        let capture = self.call_slowly("snapshot", take).await?;
        Ok(shield(capture.finish()).await?)
    }
}
