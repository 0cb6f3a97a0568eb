//! One match through its hand-overs, with a sender, a player and a reader that never stop for them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop::replay::{Recorder, Recording, Snapshot};
use frameloop::{BoxError, Handle, Host, Loop};
use frameloop_tests::{Outcome, ms};
use tempfile::NamedTempFile;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::dice::Dice;
use crate::game::{Dials, PERIOD, Placement, Tally, game};

/// The loop that has the match now. The channel closes when the clients are to finish.
type Address = watch::Receiver<Handle<Tally>>;

pub struct Room {
    host: Host,
    placement: Placement,
    dials: Arc<Mutex<Dials>>,
    life: Life,
    address: watch::Sender<Handle<Tally>>,
    /// They return how many values were accepted, and how many events were read.
    sender: JoinHandle<Result<u64, BoxError>>,
    reader: JoinHandle<Result<u64, BoxError>>,
    player: JoinHandle<Outcome>,
}

impl Room {
    pub fn open(host: &Host, placement: Placement, dice: &mut Dice) -> Result<Self, BoxError> {
        let dials = Arc::default();
        let life = Life::start(host, placement, &dials, None)?;
        let address = watch::Sender::new(life.running.handle());
        let sender = tokio::spawn(send_values(address.subscribe(), Dice(dice.roll())));
        let player = tokio::spawn(play(address.subscribe(), Dice(dice.roll())));
        let reader = tokio::spawn(read_events(address.subscribe()));
        Ok(Self { host: host.clone(), placement, dials, life, address, sender, reader, player })
    }

    pub fn handle(&self) -> Handle<Tally> {
        self.life.running.handle()
    }

    pub fn set_cost(&self, of_each_step: Duration) {
        self.dials.lock().unwrap().step_cost = of_each_step;
    }

    pub fn block_once(&self, duration: Duration) {
        self.dials.lock().unwrap().next_block = duration;
    }

    pub fn is_on_pool(&self) -> bool {
        self.handle().health().blocker().is_some()
    }

    /// Has the next frame keep its thread until the result is dropped.
    pub fn hang(&self) -> std::sync::mpsc::Sender<()> {
        let (release, released) = std::sync::mpsc::channel();
        self.dials.lock().unwrap().hang_until = Some(released);
        release
    }

    pub async fn run_frames(&self, count: u64) -> Outcome {
        let last = self.handle().status().frame() + count;
        self.handle().wait_for(|status| status.frame() >= last).await?;
        Ok(())
    }

    /// Does this many things to the running loop, and leaves it running.
    pub async fn meddle(&mut self, dice: &mut Dice, times: u64) -> Outcome {
        for _ in 0..times {
            let handle = self.handle();
            match dice.index(8) {
                0 if !self.is_on_pool() => self.hand_over().await?,
                1 => drop(handle.snapshot().await?),
                2 => handle.with(|_| ()).await?,
                3 => drop(handle.set_speed(dice.pick(&[0.5, 1.0, 3.0])).await?),
                4 | 5 => {
                    let (before, count) = (handle.pause().await?, dice.between(1, 20));
                    let (advanced, resumed) = tokio::join!(biased; handle.advance_frames(count), handle.resume());
                    assert_eq!(resumed.and(advanced)?.frame(), before.frame() + count);
                }
                _ => self.run_frames(1).await?,
            }
        }
        Ok(())
    }

    async fn hand_over(&mut self) -> Outcome {
        let snapshot = self.handle().snapshot_and_stop().await?;
        let next = Life::start(&self.host, self.placement, &self.dials, Some(snapshot.clone()))?;
        self.address.send_replace(next.running.handle());
        let ended = std::mem::replace(&mut self.life, next).end().await?;
        assert_eq!(ended, snapshot.state()?, "no frame runs after a hand-over");
        Ok(())
    }

    /// Waits until all that was accepted has been handled.
    pub async fn close(self) -> Outcome {
        let handle = self.handle();
        drop(self.address);
        let accepted = self.sender.await??;
        self.player.await??;
        while handle.with(move |tally| tally.values < accepted || !tally.open_requests.is_empty()).await? {
            sleep(PERIOD).await;
        }
        let tally = self.life.end().await?;
        assert_eq!((tally.values, self.reader.await??), (accepted, accepted));
        Ok(())
    }
}

/// One loop, and its recording.
struct Life {
    running: Loop<Tally>,
    recorder: Recorder,
    file: NamedTempFile,
}

impl Life {
    fn start(
        host: &Host,
        placement: Placement,
        dials: &Arc<Mutex<Dials>>,
        snapshot: Option<Snapshot>,
    ) -> Result<Self, BoxError> {
        let file = NamedTempFile::new()?;
        let recorder = Recorder::new(file.reopen()?);
        let builder = snapshot.into_iter().fold(game(placement, dials), |builder, snapshot| builder.restore(snapshot));
        Ok(Self { running: builder.record(&recorder).spawn_on(host)?, recorder, file })
    }

    async fn end(self) -> Result<Tally, BoxError> {
        let (handle, tally) = (self.running.handle(), self.running.shutdown().await?);
        let status = handle.status();
        assert_eq!(
            (tally.frames, tally.steps),
            (status.frame(), (status.elapsed().as_nanos() / PERIOD.as_nanos()) as u64)
        );
        assert!(tally.controlled.is_none_or(|step| step == tally.steps));

        self.recorder.result()?;
        let mut replay = game(Placement::Shared, &Arc::default()).replay(Recording::open(self.file.path())?)?;
        replay.run().await?;
        assert_eq!(replay.into_loop().shutdown().await?, tally, "the recording replays to the same state");
        Ok(tally)
    }
}

/// Sends 1, 2, 3. A value that an ended loop hands back goes to the next.
async fn send_values(mut address: Address, mut dice: Dice) -> Result<u64, BoxError> {
    let mut accepted = 0;
    while address.has_changed().is_ok() {
        let input = address.borrow_and_update().input::<u64>("values")?;
        match input.send(accepted + 1).await {
            Ok(()) => accepted += 1,
            Err(_) => address.changed().await?,
        }
        if dice.one_in(4) {
            sleep(ms(dice.between(0, 4))).await;
        }
    }
    Ok(accepted)
}

/// Addresses each value to the step of its number, and joins again after each hand-over.
async fn play(mut address: Address, mut dice: Dice) -> Outcome {
    loop {
        let handle = address.borrow_and_update().clone();
        let seat = handle.step_input::<u64>("seats")?.join(7);
        while let (Ok(seat), Ok(false)) = (&seat, address.has_changed()) {
            let step = handle.status().schedules()[0].steps() + dice.between(0, 4);
            // It is handed back during a hand-over, and the steps then do without.
            seat.send(step, step).ok();
            sleep(ms(dice.between(0, 4))).await;
        }
        if address.changed().await.is_err() {
            return Ok(());
        }
    }
}

/// Each value is an event, under its own number.
async fn read_events(mut address: Address) -> Result<u64, BoxError> {
    let mut read = 0;
    loop {
        let mut reader = address.borrow_and_update().output::<u64>("events")?.read_from(read + 1);
        let end = loop {
            match reader.recv().await {
                Ok(event) => assert_eq!((event.number(), *event.value()), (read + 1, read + 1)),
                Err(end) => break end,
            }
            read += 1;
        };
        assert_eq!(end.missed(), None);
        if address.changed().await.is_err() {
            return Ok(read);
        }
    }
}
