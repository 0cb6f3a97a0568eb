//! Finding an admitted client its room, and making one.

use std::sync::Arc;
use std::time::Duration;

use frameloop::{AnyHandle, BoxError, EndReason, Host};
use tokio::sync::Mutex;

use super::Admit;
use super::admit::Choice;
use super::socket::End;
use crate::room::{Close, Endings, Feed, Guest, Joined, Room, Visit, fenced};
use crate::tools::{one_line, random_id};
use crate::wire::{Welcome, Why};

const DEFAULT_MAX_ROOMS: usize = 10_000;

/// Of a room that is made for a client.
const MAX_NAME_BYTES: usize = 64;

/// How often a client is sent on because its room has ended, or has filled up, under its hands.
const MAX_TRIES: usize = 64;

/// From a room that was made for a client in vain, to the next. It doubles with each, so they stay few.
const FIRST_WAIT: Duration = Duration::from_secs(60);

/// The outer error is the game's own, and the inner one the spawn's.
type Make = dyn Fn(&str, &Host) -> Result<Result<AnyHandle, frameloop::Error>, BoxError> + Send + Sync;

#[derive(Clone)]
pub(super) struct Directory {
    pub host: Host,
    pub make: Option<Arc<Make>>,
    pub max_rooms: usize,
    #[cfg(feature = "cluster")]
    pub cluster: Option<super::cluster::Cluster>,
    endings: Arc<Endings>,
    /// These are held from a look to the making of a room, so that clients who come together get one room.
    making: Arc<Mutex<()>>,
    choosing: Arc<Mutex<()>>,
}

/// A loop of this server.
pub(super) struct Found {
    pub handle: AnyHandle,
    /// Keeps a cluster's match awake.
    pub awake: Option<Box<dyn Send + Sync>>,
}

pub(super) struct Entered {
    pub visit: Visit,
    pub welcome: Welcome,
    pub feeds: Vec<Feed>,
    pub awake: Option<Box<dyn Send + Sync>>,
}

pub(super) fn check_new_name(name: &str) -> Result<(), Close> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
    if is_plain && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    let rule = format!("a new one's name has 1 to {MAX_NAME_BYTES} ASCII letters, digits, - and _");
    Err(Close::refused(format!("there is no room named {name:?}, and {rule}")))
}

pub(super) fn no_room(name: &str) -> Close {
    Close::refused(format!("there is no room named {name:?}"))
}

/// Whether to make a room for a client, given the ages of those that were made for it in vain. Its ban may have been lifted.
fn is_worth_another(ages: Vec<Duration>) -> bool {
    let wait = ages.iter().skip(1).fold(FIRST_WAIT, |wait, _| wait.saturating_mul(2));
    ages.iter().all(|age| *age >= wait)
}

fn entered(joined: Joined, awake: Option<Box<dyn Send + Sync>>) -> Result<Entered, End> {
    match joined {
        Joined::In(joined) => {
            let (visit, welcome, feeds) = *joined;
            Ok(Entered { visit, welcome, feeds, awake })
        }
        Joined::Full(close) | Joined::Out(close) => Err(close.into()),
    }
}

impl Directory {
    pub fn new(host: &Host) -> Self {
        Self {
            host: host.clone(),
            make: None,
            max_rooms: DEFAULT_MAX_ROOMS,
            #[cfg(feature = "cluster")]
            cluster: None,
            endings: host.shared(),
            making: Arc::default(),
            choosing: Arc::default(),
        }
    }

    /// What the clients of a loop that has ended are told.
    pub fn verdict(&self, reason: EndReason) -> Close {
        #[cfg(feature = "cluster")]
        if self.cluster.is_some() && reason != EndReason::Finished {
            return Close::going_away(format!("the match has left this node: {reason}"));
        }
        match reason {
            EndReason::Finished => Close::over("the match is over"),
            EndReason::Fault => Close::over("the match has ended in a fault"),
            EndReason::Shutdown if !self.host.is_shut_down() => Close::over("the match has been stopped"),
            EndReason::HandedOver | EndReason::Abandoned => Close::going_away("the match is moving"),
            _ => Close::going_away("the server is shutting down"),
        }
    }

    pub async fn enter(&self, admit: &Admit, guest: Guest) -> Result<Entered, End> {
        self.endings.tidy();
        let greeting = &*guest.greeting;
        let is_back = greeting.run != 0;
        let is_own = match &admit.choice {
            Choice::Asked => true,
            Choice::Named(name) => *name == greeting.room,
            Choice::Any(prefix) => greeting.room.starts_with(prefix),
        };
        let room_now = || self.running(&greeting.room)?.attachment::<Room>();
        let goes_on = || room_now().is_some_and(|room| room.run() == greeting.run);
        let end = async || if is_back && is_own && !goes_on() { self.endings.show_end(&guest).await } else { None };
        let mut may_have_wish = is_own;
        let mut refusers = Vec::new();
        let mut last_word = Close::refused("no room has a free place");
        for _ in 0..MAX_TRIES {
            if let Some(joined) = end().await {
                return entered(joined, None);
            }
            let mut is_made = false;
            let (Found { handle, awake }, is_free_choice) = match &admit.choice {
                Choice::Named(name) => (self.open(name, admit, is_back.then_some(&guest)).await?, false),
                Choice::Any(prefix) if !(is_back && is_own) => {
                    let wish = std::mem::take(&mut may_have_wish).then_some(&*greeting.room);
                    let found;
                    (found, is_made) = self.choose(prefix, wish, &refusers, admit).await?.ok_or(last_word.clone())?;
                    (found, true)
                }
                Choice::Asked | Choice::Any(_) => {
                    (self.open(&greeting.room, admit, is_back.then_some(&guest)).await?, false)
                }
            };
            // Its match may have finished meanwhile, and this is then a new one of that name.
            if let Some(joined) = end().await {
                return entered(joined, None);
            }
            // A loop that is no room is none of a client's business.
            let room = handle.attachment::<Room>().ok_or_else(|| no_room(handle.name()))?;
            let Some(joined) = room.clone().join(&handle, guest.clone()).await else {
                tokio::task::yield_now().await;
                continue;
            };
            let may_try_another = is_free_choice && (!is_made || room.has_had_players());
            // A game may shut its door once it has begun. If a room that has not says no, another would too.
            let may_have_begun = || room.has_had_players() || !room.is_new();
            match joined {
                Joined::Full(close) if may_try_another && close.why != Why::Again => {}
                Joined::Full(_) if may_try_another => refusers.push(room.run()),
                Joined::Out(close) if may_try_another && may_have_begun() => {
                    refusers.push(room.run());
                    last_word = close;
                }
                joined @ Joined::Out(_) if is_made => {
                    room.note_made_in_vain(admit.player);
                    return entered(joined, awake);
                }
                joined => return entered(joined, awake),
            }
        }
        Err(Close::later("the rooms keep filling up or ending").into())
    }

    /// `refusers` are the runs of the rooms that have turned this client out. After one, it tries only the newest room: many may
    /// have begun, and others who were turned out with it may have had a room made. Says whether the room is made for it.
    async fn choose(
        &self,
        prefix: &str,
        wish: Option<&str>,
        refusers: &[u64],
        admit: &Admit,
    ) -> Result<Option<(Found, bool)>, End> {
        if let Some(wish) = wish
            && self.exists(wish).await
        {
            return Ok(Some((self.open(wish, admit, None).await?, false)));
        }
        let _choosing = self.choosing.lock().await;
        let loops = self.host.loops().into_iter().rev();
        let fitting = loops.filter(|handle| handle.name().starts_with(prefix) && handle.end_reason().is_none());
        let mut vacant =
            fitting.clone().filter_map(|handle| Some((handle.attachment::<Room>()?.vacancy(admit.player)?, handle)));
        let has_refused =
            |handle: &AnyHandle| handle.attachment::<Room>().is_some_and(|room| refusers.contains(&room.run()));
        let picked = if refusers.is_empty() {
            vacant.max_by_key(|(vacancy, _)| *vacancy)
        } else {
            vacant.next().filter(|(_, handle)| !has_refused(handle))
        };
        let vain_ages = fitting.filter_map(|handle| handle.attachment::<Room>()?.in_vain_for(admit.player));
        let name = match &picked {
            Some((_, handle)) => handle.name().to_owned(),
            None if self.can_make(admit) && is_worth_another(vain_ages.collect()) => {
                format!("{prefix}{:012x}", random_id() >> 16)
            }
            None => return Ok(None),
        };
        Ok(Some((self.open(&name, admit, None).await?, picked.is_none())))
    }

    fn can_make(&self, _admit: &Admit) -> bool {
        #[cfg(feature = "cluster")]
        if self.cluster.is_some() {
            return _admit.spawn.is_some();
        }
        self.make.is_some()
    }

    async fn exists(&self, name: &str) -> bool {
        #[cfg(feature = "cluster")]
        if let Some(cluster) = &self.cluster {
            return cluster.has(name).await;
        }
        self.running(name).is_some()
    }

    fn running(&self, name: &str) -> Option<AnyHandle> {
        self.host.find(name).filter(|handle| handle.end_reason().is_none())
    }

    async fn open(&self, name: &str, _admit: &Admit, returning: Option<&Guest>) -> Result<Found, End> {
        #[cfg(feature = "cluster")]
        if let Some(cluster) = &self.cluster {
            let may_spawn = self.host.len() < self.max_rooms;
            return cluster.open(name, _admit, may_spawn, returning).await;
        }
        let run = returning.map_or(0, |guest| guest.greeting.run);
        let mut running = self.running(name);
        // Its save must have landed before a new loop looks for it.
        if let Some(ending) = self.host.find(name).filter(|_| running.is_none() && self.make.is_some()) {
            ending.ended().await.ok();
            running = self.running(name);
        }
        let ended = (run != 0).then(|| self.endings.of_run(name, run)).flatten().map(|reason| self.verdict(reason));
        if let Some(close) = ended.filter(|close| close.why != Why::Again) {
            return Err(close.into());
        }
        let handle = match (running, &self.make) {
            (Some(handle), _) => handle,
            _ if self.host.is_shut_down() => return Err(Close::going_away("the server is shutting down").into()),
            _ if self.endings.has_moved(name, run) => return Err(Close::later("the match has left this server").into()),
            (None, Some(make)) => match self.make(name, &**make).await {
                // As after a deploy that cannot read the match's file. The next deploy may.
                Err(close) if run != 0 && close.why == Why::Failed => return Err(Close::later(close.reason).into()),
                made => made?,
            },
            (None, None) if run != 0 => return Err(Close::later(format!("there is no room named {name:?} now")).into()),
            (None, None) => return Err(no_room(name).into()),
        };
        Ok(Found { handle, awake: None })
    }

    async fn make(&self, name: &str, make: &Make) -> Result<AnyHandle, Close> {
        check_new_name(name)?;
        let _making = self.making.lock().await;
        if let Some(handle) = self.running(name) {
            return Ok(handle);
        }
        if self.host.len() >= self.max_rooms {
            return Err(Close::later("the server has as many rooms as it takes"));
        }
        let problem = match fenced(|| make(name, &self.host)) {
            Ok(Ok(Ok(handle))) => match handle.attachment::<Room>() {
                Some(room) => {
                    if !room.is_on_demand() {
                        room.end_when_empty(&handle);
                    }
                    return Ok(handle);
                }
                None => {
                    handle.abandon();
                    handle.ended().await.ok();
                    "its builder serves no Net: use Serve::serve".into()
                }
            },
            Ok(Ok(Err(error @ frameloop::Error::Full { .. }))) => return Err(Close::later(error)),
            Ok(Ok(Err(error))) => error.to_string(),
            Ok(Err(error)) => return Err(Close::refused(format!("the room cannot be made: {error}"))),
            Err(panic) => format!("the function given to rooms {panic}"),
        };
        tracing::error!("loop" = name, "the room cannot be made: {}", one_line(&problem));
        Err(Close::failed("the room cannot be made; the server's log says why"))
    }
}
