//! The task that collects the node's messages, and what it does for each request.

use std::sync::Arc;
use std::time::Duration;

use frameloop::{BoxError, EndReason, Mode};
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;
use tokio::sync::{OnceCell, RwLock, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::services::Services;
use crate::local::member::Member;
use crate::local::resident::Fate;
use crate::mail::protocol::{self, Command, MAX_CALL_BYTES, Request, encode_reply};
use crate::matches::drain::{self, IfRefused};
use crate::matches::placing::{self, Placing};
use crate::matches::{balance, fit, moving, start};
use crate::model::error::check_size;
use crate::store::Release;
use crate::{Drained, Error, MatchState, MatchStatus, NodeId};

/// Requests that are being worked on. Commands can wait for long, so placing matches has as many of its own.
const MAX_AT_ONCE: usize = 1_024;

/// For a service that a node has yet to add.
const SERVICE_PATIENCE: Duration = Duration::from_millis(500);

pub(crate) type OnCall = Box<dyn Fn(Vec<u8>) -> BoxFuture<'static, Result<Vec<u8>, BoxError>> + Send + Sync>;

pub(crate) struct Server {
    pub member: Arc<Member>,
    pub placing: Arc<Placing>,
    /// Cancelled when the node leaves or is dropped. It ends the tasks that need a lease.
    pub left: CancellationToken,
    /// Set once the node has left.
    drained: OnceCell<Result<Drained, Error>>,
    /// Shared while another node that has asked for a drain has yet to be answered.
    answering_drain: RwLock<()>,
    on_call: Option<OnCall>,
    pub services: Services,
    placings: Semaphore,
    others: Semaphore,
}

impl Server {
    pub fn new(member: Arc<Member>, on_call: Option<OnCall>) -> Self {
        Self {
            member,
            placing: Arc::default(),
            left: CancellationToken::new(),
            drained: OnceCell::new(),
            answering_drain: RwLock::default(),
            on_call,
            services: Services::default(),
            placings: Semaphore::new(MAX_AT_ONCE),
            others: Semaphore::new(MAX_AT_ONCE),
        }
    }

    pub async fn run(self: Arc<Self>) {
        let member = &self.member;
        let mut notifications = self.member.store.notifications();
        loop {
            let Ok((messages, are_more)) = member.store.collect(member.id()).await else {
                notifications.reset();
                sleep(member.settings.beat()).await;
                continue;
            };
            for message in messages {
                if message.is_reply {
                    member.post.deliver(message);
                    continue;
                }
                let server = self.clone();
                tokio::spawn(async move {
                    let request = protocol::decode_request(&message.body);
                    let _answering = match request {
                        Ok(Request::Drain) => Some(server.answering_drain.read().await),
                        _ => None,
                    };
                    let reply = match request {
                        Ok(request) => server.clone().answer(request).await,
                        Err(error) => encode_reply::<()>(Err(error)),
                    };
                    server.member.post.reply(&message, reply).await;
                });
            }
            if !are_more {
                notifications.wait(member.id()).await;
            }
        }
    }

    /// Asks any node. This one answers without the database.
    pub async fn ask<T: DeserializeOwned>(
        self: &Arc<Self>,
        node: NodeId,
        request: Request,
        limit: Duration,
    ) -> Result<T, Error> {
        if node != self.member.id() {
            return self.member.post.ask(self.member.id(), node, &request, limit).await;
        }
        protocol::decode_reply(
            &timeout(limit, self.clone().answer(request)).await.map_err(|_| Error::unanswered(node))?,
        )
    }

    /// The work goes on if the future is dropped.
    async fn answer(self: Arc<Self>, request: Request) -> Vec<u8> {
        let answer = tokio::spawn(async move {
            let member = &self.member;
            let room = if matches!(request, Request::Fits { .. } | Request::Take { .. } | Request::Wake { .. }) {
                &self.placings
            } else {
                &self.others
            };
            let Ok(_room) = room.try_acquire() else {
                let busy = format!("node {} is working on {MAX_AT_ONCE} requests already", member.id());
                return encode_reply::<()>(Err(Error::not_delivered(busy)));
            };
            match request {
                Request::Fits { .. } if member.is_draining() => {
                    encode_reply::<()>(Err(Error::refused(format!("node {} is draining", member.id()))))
                }
                Request::Fits { kind, game_version, example } => {
                    encode_reply(fit::fits(member, &kind, &game_version, &example).await)
                }
                Request::Take { names } => encode_reply(start::take(member, &names).await),
                Request::Wake { name, kind, game_version } => {
                    encode_reply(placing::wake_if_staying(member, &name, &kind, &game_version).await)
                }
                Request::Command { name, command } => encode_reply(run(member, &name, command).await.map_err(if_moved)),
                Request::Move { name, to } => encode_reply(moving::move_to(member, &name, to).await.map_err(if_moved)),
                Request::Drain => encode_reply(self.drain(IfRefused::Stay).await),
                Request::Shed { to, count } => encode_reply(balance::shed(member, to, count).await),
                Request::Call(bytes) => encode_reply(self.call(bytes.into_vec()).await),
                Request::CallService { service, bytes } => {
                    encode_reply(self.call_service(&service, bytes.into_vec()).await)
                }
            }
        });
        answer.await.unwrap_or_else(|panic| encode_reply::<()>(Err(Error::refused(panic))))
    }

    /// Gives the node's matches away, and leaves. Do not drop the future.
    pub async fn drain(&self, if_refused: IfRefused) -> Result<Drained, Error> {
        let member = &self.member;
        let drain = async || {
            let answer = drain::drain(member, if_refused).await?;
            self.left.cancel();
            member.close();
            // If this fails, the lease runs out.
            member.store.deregister(member.id()).await.ok();
            match &answer {
                Ok(drained) => tracing::info!(node = %member.id(), drained.moved, drained.waiting, "left the cluster"),
                Err(error) => tracing::warn!(node = %member.id(), "{error}"),
            }
            Ok::<_, Error>(answer)
        };
        self.drained.get_or_try_init(drain).await?.clone()
    }

    /// Waits until the node has left, and whoever has asked for that has been answered.
    pub async fn wait_until_left(&self) {
        self.left.cancelled().await;
        // This waits for the drain that is finishing.
        self.drained.get_or_try_init(|| std::future::ready(Err(()))).await.ok();
        drop(self.answering_drain.write().await);
    }

    async fn call(&self, bytes: Vec<u8>) -> Result<ByteBuf, Error> {
        let unset = || Error::refused(format!("node {} takes no calls: use NodeBuilder::on_call", self.member.id()));
        answer_with(self.on_call.as_ref().ok_or_else(unset)?, bytes).await
    }

    async fn call_service(&self, name: &str, bytes: Vec<u8>) -> Result<ByteBuf, Error> {
        timeout(SERVICE_PATIENCE, self.services.wait_for(name)).await.ok();
        let unset = || Error::not_delivered(format!("node {} has no service named {name:?}", self.member.id()));
        answer_with(&*self.services.get(name).ok_or_else(unset)?, bytes).await
    }
}

async fn answer_with(function: &OnCall, bytes: Vec<u8>) -> Result<ByteBuf, Error> {
    let answer = function(bytes).await.map_err(Error::refused)?;
    check_size("the call's answer", answer.len(), MAX_CALL_BYTES).map(|()| answer.into())
}

/// A loop that has gone on elsewhere has not run the command, so it can be sent there.
fn if_moved(error: Error) -> Error {
    use frameloop::Error::Ended;
    match error {
        Error::Loop(Ended { reason: EndReason::HandedOver | EndReason::Abandoned, .. }) => Error::not_delivered(error),
        other => other,
    }
}

async fn run(member: &Arc<Member>, name: &str, command: Command) -> Result<MatchStatus, Error> {
    let _awake = member.keep_awake(name);
    let resident = member.resident(name).ok_or_else(|| moving::is_not_here(member))?;
    let (running, tenure) = resident.started().zip(resident.tenure()).ok_or_else(|| moving::is_not_here(member))?;
    let handle = &running.handle;
    let status = match command {
        Command::Status if handle.status().mode() == Mode::Ended => return Err(moving::is_not_here(member)),
        Command::Status => handle.status(),
        Command::Pause => handle.pause().await?,
        Command::Resume => handle.resume().await?,
        Command::Rate(rate) => handle.set_rate(rate).await?,
        Command::Speed(speed) => handle.set_speed(speed).await?,
        Command::ScheduleRate(schedule, rate) => handle.set_schedule_rate(schedule, rate).await?,
        Command::ScheduleEnabled(schedule, enabled) => handle.set_schedule_enabled(schedule, enabled).await?,
        Command::SystemEnabled(system, enabled) => handle.set_system_enabled(system, enabled).await?,
        Command::RootEnabled(root, enabled) => handle.set_root_enabled(root, enabled).await?,
        Command::Advance(delta) => handle.advance(delta).await?,
        Command::AdvanceFrames(count) => handle.advance_frames(count).await?,
        Command::AdvanceSteps(schedule, count) => handle.advance_steps(schedule, count).await?,
        Command::Interrupt => handle.interrupt_and_wait().await?,
        Command::RewindTo(frame) => handle.rewind_to(frame).await?,
        Command::Stop => {
            // A hand-over that has begun would carry the match past its stop.
            let no_move = resident.moving.lock().await;
            resident.started().ok_or_else(|| moving::is_not_here(member))?.handle.stop();
            drop(no_move);
            resident.gone.wait().await;
            match resident.release.get().filter(|_| resident.fate.get() == Some(&Fate::Released)) {
                Some(release) if release.state == MatchState::Finished => handle.status(),
                Some(Release { state: MatchState::Failed, problem, .. }) => {
                    return Err(Error::refused(format!(
                        "the match has failed: {}",
                        problem.as_deref().unwrap_or_default()
                    )));
                }
                _ => return Err(moving::is_not_here(member)),
            }
        }
    };
    Ok(MatchStatus::of(&status, tenure.node, tenure.epoch))
}
