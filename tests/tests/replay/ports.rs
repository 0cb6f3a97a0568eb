//! Publishers, outputs and jobs through a snapshot, an upgrade and a replay.

use std::io::Cursor;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use frameloop::replay::{Recording, ReplayError, Snapshot};
use frameloop::{BoxError, Builder, Job, JobError, Loop, Output, Rate, Stage};
use frameloop_tests::refusal;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::game::{Tape, bytes_of, ms, replay_error};

/// A `Ladder` after 1 s, and the next second of one that was restored from it. Never change or regenerate them.
pub const SNAPSHOT_2: &[u8] = include_bytes!("files/version-2-ports.snap");
const RECORDING_2: &[u8] = include_bytes!("files/version-2-ports.rec");

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ranks {
    /// Each request with its answer, and the step that handled it.
    pub answers: Vec<(u64, Result<u64, JobError>, u64)>,
    pub refused: Vec<u64>,
}

/// At 10 Hz, each step sends its number as an event and as a request. Two can be open, and each takes 250 ms.
pub struct Ladder {
    pub steps: Output<u64>,
    pub ranks: Job<u64, u64>,
    pub runs: Arc<AtomicU64>,
    pub views: watch::Sender<Vec<u64>>,
}

impl Ladder {
    pub fn new() -> Self {
        let runs = Arc::new(AtomicU64::new(0));
        let counted = runs.clone();
        let ranks = Job::serializable("ranks", 2, move |step: u64| {
            counted.fetch_add(1, Ordering::Relaxed);
            async move {
                sleep(ms(250)).await;
                if step.is_multiple_of(5) { Err("no such player".into()) } else { Ok(step * 2) }
            }
        });
        Self { steps: Output::serializable("steps", 3), ranks, runs, views: watch::Sender::default() }
    }

    pub fn builder(&self) -> Builder<Ranks> {
        let (steps, ranks, views) = (self.steps.clone(), self.ranks.clone(), self.views.clone());
        Loop::builder(Ranks::default())
            .game_version("v1")
            .rate(Rate::hz(10))
            .checksum_serialized(1)
            .capture_state()
            .output(&steps)
            .on_answer(Stage::Fixed, &ranks, |state, step, rank, tick| state.answers.push((step, rank, tick.number())))
            .system(Stage::Fixed, "ask", move |state, tick| {
                let step = tick.number();
                steps.send(tick, step);
                state.refused.extend(ranks.start(tick, step).is_err().then_some(step));
            })
            .publish("view", move |_, tick| views.send_modify(|frames| frames.push(tick.frame())))
    }

    /// With the requests 8 and 10 open, and the events 8 to 10 kept.
    async fn saved(&self) -> Result<Snapshot, BoxError> {
        let game = self.builder().spawn()?;
        sleep(ms(1_010)).await;
        let (began, snapshot) = (Instant::now(), game.handle().snapshot_and_stop().await?);
        game.join().await?;
        assert_eq!(began.elapsed(), ms(0), "a hand-over waits for no work");
        Ok(snapshot)
    }

    async fn second_second(&self, snapshot: Snapshot, tape: &Tape) -> Result<Ranks, BoxError> {
        let game = self.builder().restore(snapshot).record(&tape.recorder()).spawn()?;
        sleep(ms(1_010)).await;
        Ok(game.shutdown().await?)
    }
}

#[tokio::test(start_paused = true)]
async fn a_restore_answers_each_open_request_once_and_readers_resume_by_number() -> Result<(), BoxError> {
    for file in [bytes_of(&Ladder::new().saved().await?), SNAPSHOT_2.to_vec()] {
        let ladder = Ladder::new();
        let game = ladder.builder().restore(Snapshot::read(&file[..])?).spawn()?;
        assert_eq!((ladder.ranks.open_requests(), &*ladder.views.borrow()), (2, &vec![10]));
        let mut reader = ladder.steps.read_from(6);
        assert_eq!(reader.recv().await.unwrap_err().missed(), Some(2));
        for number in 8..=13 {
            let event = reader.recv().await?;
            assert_eq!((event.number(), event.frame(), *event.value()), (number, number, number));
        }
        let Ranks { answers, refused } = game.shutdown().await?;
        let handled = Vec::from_iter(answers.iter().map(|(request, _, step)| (*request, *step)));
        assert_eq!(handled, [(1, 4), (2, 5), (4, 7), (5, 8), (7, 10), (8, 13), (10, 13)]);
        assert_eq!(refused, [3, 6, 9, 11, 12]);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_replay_gets_the_same_answers_and_refusals_with_no_work_and_no_event() -> Result<(), BoxError> {
    let tape = Tape::default();
    let live = Ladder::new().second_second(Ladder::new().saved().await?, &tape).await?;
    assert!(live.answers.contains(&(10, Err(JobError::Failed("no such player".into())), 13)));

    for recording in [tape.recording(), Recording::read(Cursor::new(RECORDING_2))?] {
        let ladder = Ladder::new();
        let mut replay = ladder.builder().replay(recording)?;
        replay.run_to(14).await?;
        replay.run().await?;
        assert_eq!(replay.into_loop().shutdown().await?, live);
        assert_eq!((ladder.runs.load(Ordering::Relaxed), ladder.steps.last_number()), (0, 0));
        assert_eq!(*ladder.views.borrow(), [10, 14, 20]);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_plain_output_saves_its_count_and_a_plain_job_refuses_to_lose_a_request() -> Result<(), BoxError> {
    let plain = || Ladder { steps: Output::new("steps", 3), ..Ladder::new() };
    let ladder = plain();
    let _game = ladder.builder().restore(plain().saved().await?).spawn()?;
    let mut reader = ladder.steps.read_from(1);
    assert_eq!((reader.recv().await.unwrap_err().missed(), reader.recv().await?.number()), (Some(10), 11));

    let ladder = Ladder { ranks: Job::new("ranks", 2, |_| std::future::pending()), ..Ladder::new() };
    let error = refusal(ladder.saved().await);
    assert!(error.contains(r#"the job "ranks""#) && error.contains("Job::serializable"), "{error}");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_converts_events_and_requests_and_drops_no_request_unasked() -> Result<(), BoxError> {
    let snapshot = Ladder::new().saved().await?;
    let v2 = || {
        let builder = Loop::builder(Vec::<String>::new()).rate(Rate::hz(10)).game_version("v2");
        builder.upgrade_from("v1", |_: Ranks| Vec::new()).restore(snapshot.clone())
    };
    assert!(refusal(v2().spawn()).contains(r#"a value of the job "ranks" cannot be read"#));
    v2().discard_values("v1", "ranks").spawn()?.shutdown().await?;

    let lines = Output::<String>::serializable("lines", 8);
    let names = Job::serializable_blocking("names", 1, |name: String| Ok(name.to_uppercase()));
    let game = v2()
        .output(&lines)
        .on_answer(Stage::Fixed, &names, |names, _, name, _| names.extend(name))
        .upgrade_values("v1", "steps", "lines", |step: u64| (step != 9).then(|| format!("step {step}")))
        .upgrade_values("v1", "ranks", "names", |step: u64| Some(format!("p{step}")))
        .spawn()?;
    let mut reader = lines.read_from(8);
    assert_eq!(reader.recv().await?.value(), "step 8");
    assert_eq!(reader.recv().await.unwrap_err().missed(), Some(1));
    assert_eq!(reader.recv().await?.value(), "step 10");
    sleep(ms(500)).await;
    let mut names = game.shutdown().await?;
    names.sort();
    assert_eq!(names, ["P10", "P8"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_replay_never_pairs_an_answer_with_another_request() -> Result<(), BoxError> {
    let recording = || Recording::read(Cursor::new(RECORDING_2));
    let v2 = || Ladder::new().builder().game_version("v2").upgrade_from("v1", |state: Ranks| state);
    let dropping = v2().upgrade_values("v1", "ranks", "ranks", |step: u64| (step != 8).then_some(step));
    assert!(refusal(dropping.replay(recording()?)).contains("a replay cannot drop any"));

    let mut silent = v2().run_if("ask", |_| false).replay(recording()?)?;
    assert!(matches!(replay_error(silent.run().await), ReplayError::Desync { frame: 16, .. }));
    assert_eq!(silent.handle().with(|state| state.answers.len()).await?, 7);
    Ok(())
}
