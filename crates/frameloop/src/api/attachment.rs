//! What another crate adds to a loop besides systems.

use std::any::Any;
use std::sync::Arc;

use super::{AnyHandle, Builder, Handle, Host};
use crate::base::fence;
use crate::base::log::log;
use crate::model::{EndReason, Ending, Error, Place, PortKind, PortStatus, Tick};
use crate::ports::{Attach, Attached, Port};
use crate::sim::{Declared, Run, Sim};

/// Something that lives beside a loop's state, such as a list of its connections; see [`Builder::attach`].
///
/// It is for libraries: `frameloop-net` is built on it. Any handle [finds](Handle::attachment) it, and snapshots hold what
/// it saves. It is no part of the simulation, so a rewind leaves it as it is, and a snapshot also fits a builder without it.
pub trait Attachment: Any + Send + Sync {
    /// Looks at the loop that is about to start.
    ///
    /// # Errors
    ///
    /// What is wrong, and what would be right. [`spawn`](Builder::spawn) then fails with [`Error::Attachment`].
    fn check(&self, _outline: &Outline) -> Result<(), String> {
        Ok(())
    }

    /// The loop has started, on this host if any. Keep a [weak](Handle::downgrade) handle, or it will never end by being
    /// dropped.
    fn started(self: Arc<Self>, _handle: &AnyHandle, _host: Option<&Host>) {}

    /// In a live frame, the handler of this input is about to take the values that are queued. What is sent now is among them.
    fn before_input(&self, _input: &str, _tick: &Tick) {}

    /// Its part of a snapshot.
    ///
    /// It is asked after the inputs have been saved, and in a hand-over once more whenever a value has come meanwhile. So a
    /// count of the values sent to an input agrees with the snapshot, if one lock covers the sending, the counting and this.
    fn save(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Takes what [`save`](Self::save) gave, perhaps in another release, before the restored loop's publishers first run.
    fn load(&self, _saved: &[u8]) {}

    /// No frame will run again.
    fn closed(&self, _reason: EndReason) {}

    /// Shows it the final state, before any end hook can change that.
    fn ended(&self, _state: &dyn Any, _ending: &Ending) {}

    /// What an inspector should show of it. It must not wait for the loop.
    fn report(&self) -> Option<Report> {
        None
    }
}

/// A loop that is about to start; see [`Attachment::check`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// Its ports, each with the place of its handler. Those that have one come first, in the order in which they run.
    pub ports: Vec<(PortStatus, Option<Place>)>,
    /// Whether it runs [on demand](Builder::on_demand).
    pub is_on_demand: bool,
    /// Whether it keeps its past, and so can be rewound.
    pub keeps_past: bool,
}

/// A table of figures about an [`Attachment`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// What its rows are, such as "Connections".
    pub title: String,
    /// A heading for each figure, with its unit.
    pub columns: Vec<String>,
    /// Each has a label, and a figure for each column if that is known.
    pub rows: Vec<(String, Vec<Option<f64>>)>,
    /// What has last gone wrong.
    pub problem: Option<String>,
}

struct Held(Arc<dyn Attachment>);

impl Attach for Held {
    fn save(&self) -> Vec<u8> {
        self.0.save()
    }

    fn load(&self, saved: &[u8]) {
        self.0.load(saved);
    }

    fn closed(&self, reason: EndReason) {
        self.0.closed(reason);
    }
}

fn attachment_of(port: &dyn Port) -> Option<&Arc<dyn Attachment>> {
    let inner: &dyn Any = &*port.attached()?.inner;
    inner.downcast_ref::<Held>().map(|held| &held.0)
}

/// # For libraries
impl<S: Send + 'static> Builder<S> {
    /// Gives the loop an attachment. Its name is unique in the loop, and finds its part of a snapshot again.
    pub fn attach(mut self, name: impl AsRef<str>, attachment: Arc<impl Attachment>) -> Self {
        self.rules.outputs.push(Arc::new(Attached::new(name.as_ref(), Arc::new(Held(attachment.clone())))));
        self.settings.on_end.insert(
            0,
            Box::new(move |state, ending| {
                attachment.ended(state, ending);
                Box::pin(async { Ok(()) })
            }),
        );
        self
    }
}

/// # For libraries
impl<S: ?Sized> Handle<S> {
    /// The loop's first attachment of this type.
    pub fn attachment<A: Attachment>(&self) -> Option<Arc<A>> {
        self.attachments().find_map(|attachment| (attachment.clone() as Arc<dyn Any + Send + Sync>).downcast().ok())
    }

    /// The reports of the loop's attachments. Like [`status`](Self::status), it never waits for the loop.
    pub fn reports(&self) -> Vec<Report> {
        self.attachments().filter_map(|attachment| fence::catch(|| attachment.report()).ok()?).collect()
    }

    fn attachments(&self) -> impl Iterator<Item = &Arc<dyn Attachment>> {
        self.link().about.ports.iter().filter_map(|entry| attachment_of(&*entry.port))
    }

    pub(super) fn start_attachments(&self, host: Option<&Host>) {
        for attachment in self.attachments() {
            if let Err(panic) = fence::catch(|| attachment.clone().started(&self.erase(), host)) {
                log!(error, "loop" = self.name(), "an attachment {panic}");
            }
        }
    }
}

/// Lets the attachments among these ports run before each input's handler.
pub(super) fn precede_inputs(outputs: &[Arc<dyn Port>], systems: &mut [Declared]) {
    for attachment in outputs.iter().filter_map(|port| attachment_of(&**port)) {
        for system in systems.iter_mut() {
            let (Some(port), Run::Call(run)) = (&system.port, &mut system.run) else { continue };
            if port.base().kind != PortKind::Input {
                continue;
            }
            let attachment = attachment.clone();
            let name = port.base().name.clone();
            let mut handler = std::mem::replace(run, Box::new(|_, _, _| Ok(())));
            *run = Box::new(move |state, tick, feed| {
                if feed.until.is_none() && !tick.is_replay() {
                    attachment.before_input(&name, tick);
                }
                handler(state, tick, feed)
            });
        }
    }
}

pub(super) fn check_attachments(sim: &Sim, keeps_past: bool) -> Result<(), Error> {
    for attachment in sim.ports().iter().filter_map(|entry| attachment_of(&*entry.port)) {
        let ports = sim.ports().iter().filter(|entry| entry.port.attached().is_none());
        let ports = ports.map(|entry| (entry.port.status(), sim.handler(entry).map(|info| info.place().clone())));
        let outline = Outline { ports: ports.collect(), is_on_demand: sim.timer().is_on_demand(), keeps_past };
        let checked = fence::catch(|| attachment.check(&outline));
        let checked = checked.unwrap_or_else(|panic| Err(format!("an attachment {panic}")));
        checked.map_err(|problem| Error::Attachment { problem })?;
    }
    Ok(())
}
