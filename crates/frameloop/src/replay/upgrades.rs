//! The methods that let a new version of a game take over an old one's matches.

use std::any::TypeId;

use serde::de::DeserializeOwned;

use crate::api::{self, Builder};
use crate::base::fence;
use crate::model::{AnyValue, BoxError, Error};
use crate::storage::format::codec;
use crate::storage::format::upgrade::{self, Conversion, Convert};
use crate::storage::saving::snapshot::Snapshot;
use crate::storage::setup::StorageSetup;

/// # Upgrading to a new version of the game
impl<S: Send + 'static> Builder<S> {
    /// Names the version of the game's rules and types. It is saved in each file, and a builder with another version
    /// refuses that file, unless it can [`upgrade_from`](Self::upgrade_from) it. The default is empty.
    pub fn game_version(self, version: impl AsRef<str>) -> Self {
        self.storage(|setup| setup.rules.game_version = version.as_ref().into())
    }

    /// Lets [`restore`](Self::restore) and [`replay`](Self::replay) take files of an earlier game version, whose state
    /// is an `Old`. Call it once for each such version. It does not apply to the builder's own.
    ///
    /// The frame number, the time and the waiting values go on, and [`restore`](Self::restore) says which rates and
    /// speed do. An on-demand loop runs a frame, so that the new systems can set their wake times. Schedules, ports and
    /// switches are matched by name:
    ///
    /// - A schedule that stays keeps its count. If it is declared with another rate, its next step is due one new
    ///   period after its last, or at once. A new one takes step 1 one period after the restore.
    /// - What is gone is dropped, with a line in the log. But values that wait in a port that is gone, or that can no
    ///   longer be read, refuse the restore: see [`upgrade_values`](Self::upgrade_values) and
    ///   [`discard_values`](Self::discard_values).
    /// - A replay needs the same schedules, and may have more ports. It compares the builder's own
    ///   [`checksum`](Self::checksum), and skips [`checksum_serialized`](Self::checksum_serialized).
    ///
    /// ```
    /// #[derive(Default, serde::Deserialize)]
    /// struct Purse { gold: u64, silver: u64 }
    ///
    /// let builder = frameloop::Loop::builder(Purse::default())
    ///     .game_version("v2")
    ///     .upgrade_from("v1", |coins: u64| Purse { gold: coins / 100, silver: coins % 100 });
    /// ```
    pub fn upgrade_from<Old: DeserializeOwned>(
        self,
        version: impl AsRef<str>,
        mut convert: impl FnMut(Old) -> S + Send + 'static,
    ) -> Self {
        self.try_upgrade_from(version, move |old| Ok(convert(old)))
    }

    /// Like [`upgrade_from`](Self::upgrade_from), for a conversion that can fail. Its error refuses the restore, and the snapshot
    /// stays as it is.
    pub fn try_upgrade_from<Old: DeserializeOwned>(
        self,
        version: impl AsRef<str>,
        convert: impl FnMut(Old) -> Result<S, BoxError> + Send + 'static,
    ) -> Self {
        self.storage(|setup| setup.upgrade(version.as_ref()).state = Some(codec::overwrite_upgraded(convert)))
    }

    /// In an [upgrade](Self::upgrade_from) from this version, sends the values of its port `from` through `convert`, to
    /// the port `to`, which may be the same. One for which that returns `None` is dropped, with a line in the log.
    /// An output's values are its kept events, and a job's are its open requests. [`spawn`](Self::spawn) refuses a `to`
    /// that is none of the loop's ports.
    pub fn upgrade_values<Old: DeserializeOwned, New: Send + 'static>(
        self,
        version: impl AsRef<str>,
        from: impl AsRef<str>,
        to: impl AsRef<str>,
        mut convert: impl FnMut(Old) -> Option<New> + Send + 'static,
    ) -> Self {
        let convert: Convert = Box::new(move |bytes, encoding| {
            let old = codec::decode(bytes, encoding)?;
            let new = fence::catch(|| convert(old)).map_err(|panic| format!("its conversion {panic}"))?;
            Ok(new.map(|new| Box::new(new) as Box<AnyValue>))
        });
        let conversion = Conversion { to: to.as_ref().into(), value_type: TypeId::of::<New>(), convert };
        self.storage(|setup| setup.upgrade(version.as_ref()).conversions.push((from.as_ref().into(), conversion)))
    }

    /// In an [upgrade](Self::upgrade_from) from this version, drops those values of its port that have nowhere to go
    /// or can no longer be read, with a line in the log.
    pub fn discard_values(self, version: impl AsRef<str>, port: impl AsRef<str>) -> Self {
        self.storage(|setup| setup.upgrade(version.as_ref()).expendable.push(port.as_ref().into()))
    }

    /// The game versions whose snapshots it can [`restore`](Self::restore): its own, and then those that it can
    /// [`upgrade_from`](Self::upgrade_from).
    pub fn game_versions(&self) -> Vec<&str> {
        let Some(StorageSetup { rules, upgrades, .. }) = self.settings.storage.as_deref() else { return vec![""] };
        let earlier = upgrades.iter().filter(|(_, upgrade)| upgrade.state.is_some()).map(|(version, _)| &**version);
        std::iter::once(&*rules.game_version).chain(earlier).collect()
    }

    /// Says whether [`spawn`](Self::spawn) would take the builder and the snapshot that it [restores](Self::restore), also
    /// [from a file](Self::restore_if_exists), to try a new version on saved matches. No system, publisher, job or hook runs, and
    /// no file is changed.
    ///
    /// # Errors
    ///
    /// Those of `spawn` that depend on no host, no runtime, and no file that it would write.
    pub fn rehearse(self) -> Result<(), Error> {
        api::rehearse(self)
    }

    /// Reads a snapshot's state in the builder's version, [upgrading](Self::upgrade_from) it if need be. Unlike a restore, it
    /// takes a match that has finished, and looks at no port.
    ///
    /// # Errors
    ///
    /// If the builder cannot upgrade from its version, or the state cannot be read or converted.
    pub fn state_of(mut self, snapshot: &Snapshot) -> Result<S, Error>
    where
        S: DeserializeOwned,
    {
        let setup = self.settings.storage.take().unwrap_or_default();
        if *snapshot.game_version() == *setup.rules.game_version {
            return snapshot.state();
        }
        let (bytes, encoding) = snapshot.state_bytes()?;
        if let Some(mut overwrite) =
            upgrade::find(setup.upgrades, snapshot.game_version(), &setup.rules.game_version)?.state
        {
            overwrite(bytes, encoding, &mut self.state)?;
        }
        Ok(self.state)
    }
}
