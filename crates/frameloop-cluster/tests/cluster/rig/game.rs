//! The match that nodes in processes of their own run. It logs all that the checker needs.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use frameloop::{Builder, Input, Loop, Rate, Stage};
use frameloop_cluster::Start;
use serde::{Deserialize, Serialize};

use super::{Outcome, ms};

/// One start of a match on one node. It is known by its first epoch.
#[derive(Serialize, Deserialize)]
pub struct Line {
    pub name: String,
    pub run: u64,
    pub event: Event,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    Started {
        steps: u64,
        branch: u64,
    },
    Frame {
        epoch: Option<u64>,
        at_us: u64,
    },
    Step(u64),
    /// Accepted, unless it is handed back next.
    Offered(u64),
    HandedBack,
    Handled(u64),
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// Who wrote it, if it is found in a checkpoint.
    pub run: u64,
    pub steps: u64,
}

/// A match whose name starts with "killer" ends its process in its tenth step on each node.
pub fn game(start: &mut Start, file: &Arc<File>) -> Outcome<Builder<State>> {
    let (name, ownership, file) = (start.name().to_owned(), start.ownership(), file.clone());
    let (run, mut fuse) = (ownership.epoch().unwrap_or(0), name.starts_with("killer").then_some(10));
    // One write for each line, so that a killed process leaves whole ones.
    let log = move |event| {
        let line = serde_json::to_string(&Line { name: name.clone(), run, event }).unwrap() + "\n";
        (&*file).write_all(line.as_bytes()).unwrap();
    };
    let [in_frame, in_handler, in_step] = [log.clone(), log.clone(), log.clone()];
    let values = Input::<u64>::serializable("values", 64);
    let builder = Loop::builder(State::default())
        .schedule("count", Rate::hz(50))
        .system(Stage::Early, "frame", move |_, _| {
            let at_us = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros() as u64;
            in_frame(Event::Frame { epoch: ownership.epoch(), at_us });
        })
        .on_input("count", &values, move |_, value, _| in_handler(Event::Handled(value)))
        .system("count", "add", move |state, tick| {
            state.steps += 1;
            assert_eq!(state.steps, tick.number());
            in_step(Event::Step(state.steps));
            fuse = fuse.map(|steps| if steps == 1 { std::process::exit(9) } else { steps - 1 });
        });

    start.prepare(move |handle| async move {
        let steps = handle.downcast::<State>().unwrap().update(move |state| (state.run = run, state.steps).1).await?;
        log(Event::Started { steps, branch: handle.status().branch() });
        // Faster than the steps, so that values wait at every move.
        tokio::spawn(async move {
            for value in run * 1_000_000.. {
                log(Event::Offered(value));
                if let Err(refusal) = values.try_send(value) {
                    log(Event::HandedBack);
                    if !refusal.is_full() {
                        break;
                    }
                }
                tokio::time::sleep(ms(5)).await;
            }
        });
        Ok(())
    });
    Ok(builder)
}
