use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use frameloop::{AnyHandle, Builder, Input, Output, Rate, StepInput};
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ports::{AnyArrivals, AnyControls, AnyEvents, AnyMessages, AnyView, Filtered};
use super::{Arrival, Message, Room, Viewer};
use crate::wire::MAX_VIEW_BYTES;

/// Motion that is smoothed between so many views a second looks fluid, at half the cost of one for each frame.
const DEFAULT_VIEW_RATE: u32 = 30;

/// Of watchers, and of players in a room without seats.
pub(super) const DEFAULT_MAX_VIEWERS: usize = 1_024;

/// As a seat's.
const DEFAULT_LINGER: Duration = Duration::from_secs(10);

type OfState<T> = Box<dyn Fn(&dyn Any) -> T + Send + Sync>;
type OfViewer<T> = Box<dyn Fn(&dyn Any, Viewer) -> T + Send + Sync>;

/// Gives the same view again and again.
pub(super) type Copies = Box<dyn Fn() -> Box<dyn AnyView>>;

pub(super) enum MakeView {
    ForEach(OfViewer<Box<dyn AnyView>>),
    ForAll(OfState<Copies>),
}

pub(super) type Look = Box<dyn FnOnce(&dyn Any) + Send>;

/// A [`Net`] without the state's type.
pub(super) struct Rules {
    pub view: MakeView,
    /// Shows the state to a closure, between frames.
    pub look: fn(AnyHandle, Look) -> BoxFuture<'static, Result<(), frameloop::Error>>,
    pub turn_out: Option<OfViewer<Option<String>>>,
    pub controls: Option<Box<dyn AnyControls>>,
    pub arrivals: Option<Box<dyn AnyArrivals>>,
    pub inputs: Vec<Box<dyn AnyMessages>>,
    pub outputs: Vec<Box<dyn AnyEvents>>,
    /// The method that has been called twice, although a room has one such port.
    pub repeated: Option<&'static str>,
    pub view_period: Duration,
    pub max_view_bytes: usize,
    pub max_players: Option<usize>,
    pub max_watchers: usize,
    pub linger: Option<Duration>,
}

impl Rules {
    pub fn linger(&self) -> Duration {
        self.linger.or(self.controls.as_ref().map(|controls| controls.linger())).unwrap_or(DEFAULT_LINGER)
    }
}

/// What a loop's clients see, and which of its ports they may use. They get nothing else. Give it to [`Serve::serve`].
///
/// `spawn` refuses a `Net` that names a port which the loop does not have, or has no handler for.
#[must_use = "it does nothing until a builder serves it"]
pub struct Net<S> {
    rules: Rules,
    state: PhantomData<fn(&S)>,
}

fn typed<S: 'static>(state: &dyn Any) -> &S {
    state.downcast_ref().expect("a Net<S> is served by a Builder<S> alone")
}

fn look<S: Send + 'static>(handle: AnyHandle, look: Look) -> BoxFuture<'static, Result<(), frameloop::Error>> {
    Box::pin(async move {
        let handle = handle.downcast::<S>().expect("a Net<S> is served by a Builder<S> alone");
        handle.with(|state| look(state)).await
    })
}

impl<S: Send + 'static> Net<S> {
    fn new(view: MakeView) -> Self {
        let rules = Rules {
            view,
            look: look::<S>,
            turn_out: None,
            controls: None,
            arrivals: None,
            inputs: Vec::new(),
            outputs: Vec::new(),
            repeated: None,
            view_period: Rate::hz(DEFAULT_VIEW_RATE).period(),
            max_view_bytes: MAX_VIEW_BYTES,
            max_players: None,
            max_watchers: DEFAULT_MAX_VIEWERS,
            linger: None,
        };
        Self { rules, state: PhantomData }
    }

    /// Says what each viewer sees. A view is any `Serialize` value, and only its difference from the last one travels.
    ///
    /// The function runs in the loop, so let it pick and copy, and no more; the encoding runs elsewhere. If it panics, that
    /// viewer's connection is closed, the [status](crate::RoomStatus) says why, and the match goes on. A player's first view is
    /// made before the game has heard of that player.
    ///
    /// - serde's attributes work, and everything but a [`Quantized`](crate::Quantized) number arrives exactly.
    /// - Map entries are matched by key. A `HashMap` or a `HashSet` is sorted first, and any other order is kept.
    /// - The server walks the whole view each time, so its cost follows the view's size, and not how much has changed.
    /// - A slow client gets fewer views, not older ones.
    /// - The latest state is always sent in the end: after a pause, an `update` or a rewind, and when the match is over. A
    ///   client that is reconnecting when it finishes has a minute to come back for that.
    /// - In a room that runs on demand, a viewer without controls is sent no view that equals its last, since that would tell
    ///   it that somebody has done something.
    pub fn view<V: Serialize + Send + 'static>(view: impl Fn(&S, Viewer) -> V + Send + Sync + 'static) -> Self {
        Self::new(MakeView::ForEach(Box::new(move |state, viewer| Box::new(view(typed(state), viewer)))))
    }

    /// Like [`view`](Self::view), for a view that is the same for all viewers. It is made once for them all.
    pub fn shared_view<V: Serialize + Send + Sync + 'static>(view: impl Fn(&S) -> V + Send + Sync + 'static) -> Self {
        Self::new(MakeView::ForAll(Box::new(move |state| {
            let view = Arc::new(view(typed(state)));
            Box::new(move || Box::new(super::ports::SharedView(view.clone())))
        })))
    }

    /// Gives each player a seat in this step input, which its client's controls go to. A room has one.
    pub fn controls<T: DeserializeOwned + Clone + Send + 'static>(mut self, controls: &StepInput<T>) -> Self {
        if self.rules.controls.replace(Box::new(controls.clone())).is_some() {
            self.rules.repeated = Some("controls");
        }
        self
    }

    /// Lets players send to this input. Each message is handled exactly once, in order for this input, through reconnects and moves. Each
    /// player has a share of the input, and what does not fit waits its turn, which holds up no message to another input.
    ///
    /// For actions that are addressed to a step, put the input's handler on the schedule of the controls.
    pub fn messages<T: DeserializeOwned + Send + 'static>(mut self, input: &Input<Message<T>>) -> Self {
        self.rules.inputs.push(Box::new(input.clone()));
        self
    }

    /// Sends this output's events to all viewers, each from its arrival on. The output's capacity is how many a client can be
    /// behind, and only a `serializable` output keeps them through a move.
    pub fn events<T: Serialize + Clone + Send + 'static>(self, output: &Output<T>) -> Self {
        self.events_for(output, |_, _| true)
    }

    /// Like [`events`](Self::events), for the events that `is_for` picks. It must give the same answer each time that it is
    /// asked. A viewer learns nothing of the other events, not even their number; but if more than the output's capacity pass
    /// while it is away or behind, it is told that it may have missed some.
    pub fn events_for<T: Serialize + Clone + Send + 'static>(
        mut self,
        output: &Output<T>,
        is_for: impl Fn(&T, Viewer) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.rules.outputs.push(Box::new(Filtered { output: output.clone(), is_for }));
        self
    }

    /// Tells the game, through this input, who has come and who has gone. A room has one.
    ///
    /// After a rewind it is told again whatever the earlier frame does not know. In a loop that keeps its past, its handler must
    /// therefore be in [`Early`](frameloop::Stage::Early), before those of the messages, and its capacity at least twice the
    /// room's players; `spawn` checks both.
    pub fn arrivals<T: DeserializeOwned + Send + 'static>(mut self, input: &Input<Arrival<T>>) -> Self {
        if self.rules.arrivals.replace(Box::new(input.clone())).is_some() {
            self.rules.repeated = Some("arrivals");
        }
        self
    }

    /// Lets the game turn viewers out. The function is asked about each viewer after each frame, and about each that wants to come
    /// in. One for whom it gives a reason is told that reason, does not try again, and loses the seat at once. While the
    /// loop stands in its past, nobody is turned out, and one whom that frame would refuse tries again.
    pub fn turn_out(mut self, reason: impl Fn(&S, Viewer) -> Option<String> + Send + Sync + 'static) -> Self {
        self.rules.turn_out = Some(Box::new(move |state, viewer| reason(typed(state), viewer)));
        self
    }

    /// Sets how many views a second go out at most. The default is 30. They are evenly spaced, so frames at 50 Hz give 25.
    pub fn view_rate(mut self, rate: Rate) -> Self {
        self.rules.view_period = rate.period();
        self
    }

    /// Lowers the limit on a view from 16 MiB. A view counts as 24 bytes for each value in it, and the bytes of its texts. A viewer
    /// whose view is larger is closed, as for a panic.
    pub fn max_view_bytes(mut self, bytes: usize) -> Self {
        self.rules.max_view_bytes = bytes;
        self
    }

    /// Sets how many players the room holds, counting those who may yet reconnect. The default is the number of seats, or without
    /// controls 1,024.
    pub fn max_players(mut self, count: usize) -> Self {
        self.rules.max_players = Some(count);
        self
    }

    /// Sets how many watchers the room holds. The default is 1,024.
    pub fn max_watchers(mut self, count: usize) -> Self {
        self.rules.max_watchers = count;
        self
    }

    /// Sets how long a player without a connection keeps its place. Pauses do not count. The default is the
    /// [seats'](StepInput::with_linger), or without controls 10 s.
    pub fn linger(mut self, linger: Duration) -> Self {
        self.rules.linger = Some(linger);
        self
    }
}

impl<S> fmt::Debug for Net<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Net").field("view_period", &self.rules.view_period).finish_non_exhaustive()
    }
}

/// Adds [`serve`](Self::serve) to frameloop's [`Builder`].
pub trait Serve<S> {
    /// Makes the loop a room, which a [`Server`](crate::Server) finds by the loop's name. It adds the publisher `net`.
    ///
    /// The loop's snapshots then hold how far each client has come, in a part that a builder without `serve` ignores.
    #[must_use]
    fn serve(self, net: Net<S>) -> Self;
}

impl<S: Send + 'static> Serve<S> for Builder<S> {
    fn serve(self, Net { rules, .. }: Net<S>) -> Self {
        if let (Some(controls), Some(linger)) = (&rules.controls, rules.linger) {
            controls.set_linger(linger);
        }
        let room = Arc::new(Room::new(rules));
        let running = Running(room.clone());
        self.attach("net", room).publish("net", move |state, tick| running.0.publish(state, tick))
    }
}

/// Goes with the loop's systems, so that no connection outlives a loop whose end hooks never ran.
struct Running(Arc<Room>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.close(frameloop::EndReason::RuntimeGone);
    }
}
