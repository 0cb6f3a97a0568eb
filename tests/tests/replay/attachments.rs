//! What a library can attach to a loop.

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop::{AnyHandle, Attachment, BoxError, Builder, EndReason, Ending, Host, Input, Loop, Outline, Stage, Tick};

/// Feeds the input one number before each run of its handler, and notes all that it hears.
struct Feeder {
    input: Input<u8>,
    fed: Mutex<Vec<u8>>,
    heard: Mutex<Vec<String>>,
}

impl Feeder {
    fn note(&self, what: String) {
        self.heard.lock().unwrap().push(what);
    }
}

impl Attachment for Feeder {
    fn check(&self, outline: &Outline) -> Result<(), String> {
        let (port, place) = outline.ports.first().ok_or("it needs an input")?;
        self.note(format!("{} in {}, past {}", port.name(), place.as_ref().unwrap().stage(), outline.keeps_past));
        Ok(())
    }

    fn started(self: Arc<Self>, handle: &AnyHandle, host: Option<&Host>) {
        self.note(format!("started {}", handle.name()));
        if let Some(host) = host {
            host.shared::<Mutex<Vec<String>>>().lock().unwrap().push(handle.name().into());
        }
    }

    fn before_input(&self, _: &str, tick: &Tick) {
        self.input.try_send(tick.frame() as u8).unwrap();
        self.fed.lock().unwrap().push(tick.frame() as u8);
    }

    fn save(&self) -> Vec<u8> {
        self.fed.lock().unwrap().clone()
    }

    fn load(&self, saved: &[u8]) {
        *self.fed.lock().unwrap() = saved.into();
    }

    fn closed(&self, reason: EndReason) {
        self.note(format!("closed {reason:?}"));
    }

    fn ended(&self, state: &dyn Any, _: &Ending) {
        self.note(format!("ended with {}", state.downcast_ref::<u32>().unwrap()));
    }
}

fn game() -> (Builder<u32>, Arc<Feeder>) {
    let input = Input::<u8>::serializable("numbers", 4);
    let builder =
        Loop::builder(0).name("sum").paused().on_input(Stage::Late, &input, |sum, number, _| *sum += u32::from(number));
    (builder, Arc::new(Feeder { input, fed: Mutex::default(), heard: Mutex::default() }))
}

#[tokio::test(start_paused = true)]
async fn an_attachment_is_found_feeds_live_frames_alone_and_goes_with_a_snapshot() -> Result<(), BoxError> {
    let (builder, feeder) = game();
    let first = builder.keep_past(Duration::from_secs(1)).attach("feeder", feeder.clone()).spawn()?;
    let handle = first.handle();
    assert!(Arc::ptr_eq(&handle.erase().attachment().unwrap(), &feeder));
    handle.advance_frames(11).await?;
    handle.rewind_to(4).await?;
    assert_eq!((handle.with(|sum| *sum).await?, handle.status().ports().len()), (10, 1));
    let snapshot = handle.snapshot_and_stop().await?;
    handle.ended().await?;
    assert_eq!(
        *feeder.heard.lock().unwrap(),
        ["numbers in Late, past true", "started sum", "closed HandedOver", "ended with 66"]
    );

    let (builder, next) = game();
    let _second = builder.attach("feeder", next.clone()).restore(snapshot.clone()).spawn()?;
    assert_eq!(*next.fed.lock().unwrap(), Vec::from_iter(1..=11));
    let without = game().0.restore(snapshot).spawn()?;
    assert!(without.handle().attachment::<Feeder>().is_none());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_attachment_can_refuse_a_loop_which_hands_its_state_back() {
    let refused = Loop::builder(7_u32).attach("feeder", game().1).spawn().unwrap_err();
    assert_eq!((refused.to_string(), refused.into_state()), ("it needs an input".into(), 7));
}

#[tokio::test(start_paused = true)]
async fn what_an_attachment_leaves_with_its_host_outlasts_its_loop() -> Result<(), BoxError> {
    let (host, (builder, feeder)) = (Host::new(), game());
    assert_eq!(*host.shared::<u8>(), 0);
    builder.attach("feeder", feeder).spawn_on(&host)?.shutdown().await?;
    let names = |host: &Host| host.shared::<Mutex<Vec<String>>>().lock().unwrap().join(" ");
    assert_eq!([names(&host), names(&Host::new())], ["sum", ""]);
    Ok(())
}
