//! A reader that comes back gets every event that it has not seen.

use frameloop::replay::Snapshot;
use frameloop::{BoxError, Cursor, EventReader, Handle, Loop, Output, Stage};
use frameloop_tests::{Outcome, refusal, secs};
use tokio::time::timeout;

/// One process's run of the match, which sends an event such as "b3" in each frame.
struct Run {
    events: Output<String>,
    handle: Handle<()>,
}

async fn run(letter: char, from: Option<&Snapshot>, frames: u64) -> Result<Run, BoxError> {
    run_with(Output::serializable("events", 64), letter, from, frames).await
}

async fn run_with(events: Output<String>, letter: char, from: Option<&Snapshot>, frames: u64) -> Result<Run, BoxError> {
    let feed = events.clone();
    let mut builder = Loop::builder(()).paused().keep_past(secs(60)).output(&events);
    builder =
        builder.system(Stage::Fixed, "send", move |_, tick| feed.send(tick, format!("{letter}{}", tick.number())));
    if let Some(snapshot) = from {
        builder = builder.restore(snapshot.clone());
    }
    let handle = builder.spawn()?.handle();
    handle.advance_frames(frames).await?;
    Ok(Run { events, handle })
}

async fn read_all(reader: &mut EventReader<String>) -> String {
    let mut read = Vec::new();
    while let Ok(event) = timeout(secs(1), reader.recv()).await {
        match event {
            Ok(event) => read.push(event.into_value()),
            Err(error) if error.missed().is_some() => read.push(format!("missed {}", error.missed().unwrap())),
            Err(_) => break,
        }
    }
    read.join(" ")
}

impl Run {
    /// Of a reader that has seen it all, by way of its text.
    async fn cursor(&self) -> Result<Cursor, BoxError> {
        let mut reader = self.events.read_from(1);
        read_all(&mut reader).await;
        Ok(serde_json::from_str(&serde_json::to_string(&reader.cursor())?)?)
    }

    async fn unseen_by(&self, cursor: Cursor) -> String {
        read_all(&mut self.events.resume(cursor)).await
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_it_gets_the_events_whose_numbers_it_had_seen_and_after_a_move_only_new_ones() -> Outcome {
    let a = run('a', None, 1).await?;
    let behind = a.cursor().await?;
    a.handle.advance_frames(1).await?;
    let checkpoint = a.handle.snapshot().await?;
    a.handle.advance_frames(5).await?;
    let ahead = a.cursor().await?;

    let crashed = run('b', Some(&checkpoint), 7).await?;
    assert_eq!(crashed.unseen_by(ahead).await, "b3 b4 b5 b6 b7 b8 b9");
    assert_eq!(crashed.unseen_by(behind).await, "a2 b3 b4 b5 b6 b7 b8 b9");
    let moved = run('c', Some(&a.handle.snapshot_and_stop().await?), 2).await?;
    assert_eq!((moved.unseen_by(ahead).await, a.unseen_by(ahead).await), ("c8 c9".into(), String::new()));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn two_restores_of_one_snapshot_are_told_apart_although_their_branches_have_one_number() -> Outcome {
    let last = run('a', None, 2).await?.handle.snapshot_and_stop().await?;
    let (b, c) = (run('b', Some(&last), 2).await?, run('c', Some(&last), 3).await?);
    let d = run('d', Some(&b.handle.snapshot().await?), 1).await?;
    assert_eq!(b.handle.status().branch(), c.handle.status().branch());
    for cursor in [b.cursor().await?, d.cursor().await?] {
        assert_eq!(c.unseen_by(cursor).await, "c3 c4 c5");
    }
    assert_eq!(d.unseen_by(c.cursor().await?).await, "b3 b4 d5");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_cursor_holds_through_many_moves_and_a_rewind_and_may_be_given_before_the_restore() -> Outcome {
    let mut live = run('a', None, 2).await?;
    let cursor = live.cursor().await?;
    for frames in [0, 1, 0, 0, 1, 1, 1, 1] {
        live = run('b', Some(&live.handle.snapshot_and_stop().await?), frames).await?;
    }
    live.handle.rewind_to(6).await?;
    live.handle.advance_frames(1).await?;

    let events = Output::serializable("events", 64);
    let mut early = events.resume(cursor);
    assert_eq!((read_all(&mut early).await, early.cursor()), (String::new(), cursor));
    let _last = run_with(events, 'c', Some(&live.handle.snapshot().await?), 1).await?;
    assert_eq!(read_all(&mut early).await, "b3 b4 b5 b6 b7 b7 c8");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_cursor_of_another_match_starts_at_the_start_and_events_that_are_gone_are_counted() -> Outcome {
    let (old, afresh) = (run('a', None, 9).await?, run('b', None, 2).await?);
    assert_eq!(afresh.unseen_by(old.cursor().await?).await, "b1 b2");

    let plain = run_with(Output::new("events", 64), 'a', None, 2).await?;
    let cursor = plain.cursor().await?;
    plain.handle.advance_frames(3).await?;
    let next = run_with(Output::new("events", 64), 'b', Some(&plain.handle.snapshot().await?), 1).await?;
    assert_eq!(next.unseen_by(cursor).await, "missed 3 b6");
    Ok(())
}

#[test]
fn a_text_that_is_no_cursor_is_refused() {
    for text in ["", "8", "x", "8-", "8-1", "8-1.z", "8-1.1-1.1-1.1-1.1-1.1", "99999999999999999999-1.1"] {
        assert!(refusal(text.parse::<Cursor>()).contains("not a cursor"), "{text}");
    }
    assert_eq!(" 8-3.ff-1.a\n".parse::<Cursor>().unwrap().to_string(), "8-3.ff-1.a");
}
