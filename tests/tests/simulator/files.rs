//! Loops that save to one path, one after the other: which of them start, and what each leaves in the folder.

use std::fs;
use std::path::Path;

use frameloop::replay::{Encoding, Snapshot};
use frameloop::{BoxError, Builder, FaultPolicy, Loop, Stage};
use serde::{Deserialize, Deserializer, Serialize};

use crate::coverage::{Coverage, Seen};
use crate::dice::{Dice, mix};
use crate::play::on_paused_runtime;

const LIVES: usize = 5;

#[derive(Default, Serialize, Deserialize)]
struct Match {
    digest: u64,
    /// Once this is set, the state does not come back as it was.
    #[serde(deserialize_with = "forget")]
    is_lossy: bool,
}

fn forget<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    bool::deserialize(deserializer).map(|_| false)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Start {
    Anew,
    IfExists,
    /// From the snapshot that the file holds, or from one that it held before.
    Latest,
    Replaced,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Shutdown,
    Won,
    Fault(FaultPolicy),
    Lossy {
        compares: bool,
    },
    /// Another process saves to the path first.
    Overtaken,
}

#[derive(Clone, Copy, Debug)]
struct Life {
    start: Start,
    end: End,
    encoding: Encoding,
    salt: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Save {
    digest: u64,
    is_won: bool,
}

#[derive(Debug, Default, PartialEq)]
struct Folder {
    file: Option<Save>,
    /// Whether that is of a state that a fault broke off. Only the model knows.
    is_broken: bool,
    finished: usize,
    rejected: usize,
}

pub fn check(seed: u64, coverage: &mut Coverage) -> Result<(), String> {
    let (dice, mut story) = (&mut Dice(seed), Vec::new());
    let outer = tempfile::tempdir().map_err(|error| error.to_string())?;
    let path = outer.path().join("saves/match.snap");
    let checked = on_paused_runtime(false, async {
        play(&path, dice, coverage, &mut story).await.map_err(|broken| broken.to_string())
    });
    checked.map_err(|broken| format!("with a file, {broken}\n  {story:#?}"))
}

async fn play(path: &Path, dice: &mut Dice, seen: &mut Coverage, story: &mut Vec<Life>) -> Result<(), BoxError> {
    let (mut folder, mut replaced) = (Folder::default(), None::<(Snapshot, Save)>);
    for _ in 0..LIVES {
        let latest = folder.file.map(|save| Snapshot::load(path).map(|snapshot| (snapshot, save))).transpose()?;
        let life = Life::random(dice, latest.is_some(), replaced.is_some());
        story.push(life);
        let (builder, from) = match (life.start, latest.clone(), replaced.clone()) {
            (Start::IfExists, ..) => (life.builder().restore_if_exists(path), None),
            (Start::Latest, Some((snapshot, save)), _) | (Start::Replaced, _, Some((snapshot, save))) => {
                (life.builder().restore(snapshot), Some(save))
            }
            _ => (life.builder(), None),
        };
        match (builder.save_on_end(path).spawn(), folder.begin(life.start, from, seen)) {
            (Ok(game), Some(digest)) => {
                let digest = mix(digest, life.salt);
                let expected = (Some(digest), folder.end(life, digest, seen));
                let found = run(game, life, path).await?;
                if found != expected {
                    return Err(
                        format!("join gives the state, and says if it is saved: {found:?}, not {expected:?}").into()
                    );
                }
            }
            (Err(_), None) => {}
            (spawned, _) => {
                return Err(format!("a loop starts if, and only if, it harms no match: got {:?}", spawned.err()).into());
            }
        }
        let found = Folder { is_broken: folder.is_broken, ..Folder::read(path)? };
        if found != folder {
            return Err(format!("a save replaces only its own match: expected {folder:?}, and found {found:?}").into());
        }
        replaced = latest.filter(|(_, save)| folder.file != Some(*save)).or(replaced);
    }
    Ok(())
}

/// Runs one frame, and returns the state that comes back, and whether that came without an error.
async fn run(game: Loop<Match>, life: Life, path: &Path) -> Result<(Option<u64>, bool), BoxError> {
    if life.end == End::Overtaken {
        let other = Loop::builder(Match { digest: life.salt, is_lossy: false }).paused().spawn()?;
        other.handle().snapshot().await?.write(&mut fs::File::create(path)?)?;
    }
    // The other model checks this answer.
    drop(game.handle().advance_frames(1).await);
    Ok(match game.shutdown().await {
        Ok(state) => (Some(state.digest), true),
        Err(error) => (error.into_state().map(|state| state.digest), false),
    })
}

impl Life {
    fn random(dice: &mut Dice, has_latest: bool, has_replaced: bool) -> Self {
        let start = match dice.index(8) {
            0 => Start::Anew,
            1 | 2 if has_latest => Start::Latest,
            3 | 4 if has_replaced => Start::Replaced,
            _ => Start::IfExists,
        };
        let end = match dice.index(10) {
            0 | 1 => End::Won,
            2 | 3 => End::Fault(dice.pick(&[FaultPolicy::Stop, FaultPolicy::Pause])),
            4 | 5 => End::Lossy { compares: !dice.one_in(3) },
            6 => End::Overtaken,
            _ => End::Shutdown,
        };
        Self { start, end, encoding: dice.pick(&[Encoding::Named, Encoding::Compact]), salt: dice.roll() }
    }

    fn builder(self) -> Builder<Match> {
        let builder = Loop::builder(Match::default()).paused().encoding(self.encoding);
        let builder = builder.try_system(Stage::Early, "play", move |state, tick| {
            state.digest = mix(state.digest, self.salt);
            match self.end {
                End::Won => tick.stop(),
                End::Fault(_) => return Err("as planned".into()),
                End::Lossy { .. } => state.is_lossy = true,
                End::Shutdown | End::Overtaken => {}
            }
            Ok(())
        });
        match self.end {
            End::Fault(policy) => builder.on_fault(policy),
            End::Lossy { compares: false } => builder.compare_saves(false),
            _ => builder,
        }
    }
}

impl Folder {
    fn read(path: &Path) -> Result<Self, BoxError> {
        let mut folder = Self::default();
        for entry in path.parent().expect("it is in a folder").read_dir()? {
            match &*entry?.file_name().to_string_lossy() {
                "match.snap" => {
                    let snapshot = Snapshot::load(path)?;
                    let digest = snapshot.state::<Match>()?.digest;
                    folder.file = Some(Save { digest, is_won: snapshot.is_finished() });
                }
                name if name.starts_with("match.snap.finished-") => folder.finished += 1,
                name if name.starts_with("match.snap.rejected-") => folder.rejected += 1,
                name => return Err(format!("a save leaves nothing else behind: found {name}").into()),
            }
        }
        Ok(folder)
    }

    /// The digest that a loop starts with, unless it is refused. `from` is the snapshot that its builder was given.
    fn begin(&mut self, start: Start, from: Option<Save>, seen: &mut Coverage) -> Option<u64> {
        if start == Start::IfExists {
            let is_set_aside = self.file.take_if(|save| save.is_won).is_some();
            self.finished += usize::from(is_set_aside);
            seen.count_if(is_set_aside, Seen::FileSetAside);
            return Some(self.file.unwrap_or_default().digest);
        }
        let is_occupied = self.file.is_some() && start != Start::Latest;
        seen.count_if(is_occupied, Seen::PathRefused);
        Some(from.unwrap_or_default()).filter(|save| !save.is_won && !is_occupied).map(|save| save.digest)
    }

    /// Says whether the last save lands.
    fn end(&mut self, life: Life, digest: u64, seen: &mut Coverage) -> bool {
        let rejection = match life.end {
            End::Fault(FaultPolicy::Stop) => return false,
            End::Fault(_) if self.file.is_some() && !self.is_broken => Seen::BrokenSaveRejected,
            End::Lossy { compares: true } => Seen::LossySaveRejected,
            End::Overtaken => {
                self.file = Some(Save { digest: life.salt, is_won: false });
                self.is_broken = false;
                Seen::OvertakenSaveRejected
            }
            End::Shutdown | End::Won | End::Fault(_) | End::Lossy { compares: false } => {
                self.is_broken = matches!(life.end, End::Fault(_));
                self.file = Some(Save { digest, is_won: life.end == End::Won });
                seen.count(Seen::FileSaved);
                return true;
            }
        };
        self.rejected += 1;
        seen.count(rejection);
        false
    }
}
