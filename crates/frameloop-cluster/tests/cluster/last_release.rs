//! The schema is migrated under a running node of the last release. `.ci/last-release` builds that node, and these run with
//! `FRAMELOOP_LAST_RELEASE=$(.ci/last-release) .ci/with-postgres cargo test --workspace --test cluster -- --ignored last_release`.

use std::process::Stdio;

use frameloop_cluster::{Delivery, MatchState, NodeBuilder};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::rig::{
    Count, Database, HOUR, Local, Notes, Outcome, PAUSED, auction, bounded, counter, ms, until_match, until_state,
};

/// The program in `tests/last_release/node.rs`.
struct OldNode {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl OldNode {
    fn start(database: &Database) -> Outcome<Self> {
        let program =
            std::env::var("FRAMELOOP_LAST_RELEASE").map_err(|_| "set FRAMELOOP_LAST_RELEASE=$(.ci/last-release)")?;
        let mut command = Command::new(program);
        let mut child =
            command.arg(&database.url).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        Ok(Self { answers: BufReader::new(child.stdout.take().unwrap()).lines(), child })
    }

    async fn ask(&mut self, command: &str) -> Outcome<String> {
        self.child.stdin.as_mut().unwrap().write_all(format!("{command}\n").as_bytes()).await?;
        Ok(self.answers.next_line().await?.ok_or("the old node has ended")?)
    }

    async fn tell(&mut self, commands: &[&str]) -> Outcome {
        for command in commands {
            assert_eq!((command, &*self.ask(command).await?), (command, "ok"));
        }
        Ok(())
    }
}

async fn a_deploy(database: Database) -> Outcome {
    let mut old = OldNode::start(&database)?;
    old.tell(&["spawn before", "stop before", "spawn playing", "step playing"]).await?;
    assert_eq!(database.rows::<(i64,)>("SELECT version FROM frameloop_schema").await?, [(1,)]);

    let paid = Notes::new();
    let describe = |node: NodeBuilder| {
        let paid = paid.clone();
        node.sleep_after(ms(50)).kind("auction", auction).kind("count", counter).on_finished("count", move |result| {
            paid.push((result.name().to_owned(), result.state::<Count>().unwrap().steps));
            async { Ok(()) }
        })
    };
    let new = Local::with(&database, describe).await?;
    assert_eq!(new.find("before").await?.unwrap().delivery, Some(Delivery::Delivered));
    new.spawn("auction", "sleeping", HOUR).await?;
    let epoch = until_state(&new, "sleeping", MatchState::Asleep).await?.epoch;
    new.drain().await?;

    // The old node is alone now. It runs what the new release spawns, and leaves a sleeping match alone, even one that is due.
    database.execute("UPDATE frameloop_matches SET wake_at = 1 WHERE name = 'sleeping'").await?;
    new.spawn("count", "after", PAUSED).await?;
    database.execute("INSERT INTO frameloop_matches (name, kind, params) VALUES ('orphan', 'chess', '')").await?;
    old.tell(&["step after", "step after", "stop after", "spawn huge", "grow huge", "stop huge", "give_up orphan"])
        .await?;
    for (command, refusal) in [
        ("remove sleeping", "the match is asleep"),
        ("remove after", "its result has not been delivered"),
        ("revive sleeping", "only one that failed"),
        ("step sleeping", "is not live"),
    ] {
        let answer = old.ask(command).await?;
        assert!(answer.contains(refusal), "{command}: {answer}");
    }
    tokio::time::sleep(ms(1_200)).await;
    let info = new.find("sleeping").await?.unwrap();
    assert_eq!((info.state, info.epoch), (MatchState::Asleep, epoch));

    // A node of the last release can still start on the new schema, too.
    let mut restarted = OldNode::start(&database)?;
    restarted.tell(&["step playing", "drain"]).await?;
    let new = Local::with(&database, describe).await?;
    until_match(&new, "sleeping", |info| info.epoch > epoch).await?;
    let problem = until_state(&new, "huge", MatchState::Failed).await?.problem.unwrap();
    assert_eq!(problem, "it has ended, but its final state was not saved");
    until_match(&new, "after", |info| info.delivery == Some(Delivery::Delivered)).await?;
    assert_eq!(new.find("orphan").await?.unwrap().delivery, None);

    old.tell(&["drain"]).await?;
    let status = new.remote("playing").stop().await?;
    assert_eq!((status.node, status.branch), (new.id(), 0));
    assert_eq!(paid.at_least(2).await?, [("after".into(), 2), ("playing".into(), 2)]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a node of the last release"]
async fn a_deploy_on_a_file() -> Outcome {
    bounded(a_deploy(Database::sqlite().await?)).await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs a node of the last release, and PostgreSQL"]
async fn a_deploy_on_a_server() -> Outcome {
    bounded(a_deploy(Database::postgres().await?)).await
}
