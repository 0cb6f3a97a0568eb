//! Rooms on a host stand still while they are empty, save in the background, and save once more when they end.

use std::time::Duration;

use frameloop::{BoxError, Handle, Host, Input, Loop, Mode, Rate, Stage};
use tokio::time::sleep;

#[derive(Default)]
struct Room {
    lines: Vec<&'static str>,
    /// How many of them the database has confirmed.
    saved: usize,
    saving: bool,
}

/// Stands in for a database.
async fn store(_lines: Vec<&'static str>) -> Result<(), BoxError> {
    sleep(Duration::from_millis(100)).await;
    Ok(())
}

/// Nobody keeps the `Loop`: the handle keeps the room alive, and the end hook sees to its state.
fn open(host: &Host, name: &'static str) -> Result<(Handle<Room>, Input<&'static str>), BoxError> {
    let (chat, receipts) = (Input::new("chat", 64), Input::new("receipts", 4));
    let game = Loop::builder(Room::default())
        .name(name)
        .idle_when_empty()
        .schedule("autosave", Rate::hz(5))
        .on_input(Stage::Early, &chat, |room, line, _| room.lines.push(line))
        .on_input(Stage::Early, &receipts, move |room, count, _| {
            (room.saved, room.saving) = (count, false);
            println!("{name}: saved {:?} in the background", &room.lines[..count]);
        })
        .try_system("autosave", "autosave", move |room, tick| {
            if !room.saving && room.saved < room.lines.len() {
                room.saving = true;
                let (lines, count, receipts) = (room.lines.clone(), room.lines.len(), receipts.clone());
                tick.spawn(async move {
                    store(lines).await?;
                    // A room that has ended needs no receipt.
                    receipts.send(count).await.ok();
                    Ok(())
                })?;
            }
            Ok(())
        })
        .on_end(move |room, ending| {
            let lines = (!ending.may_be_half_updated() && !room.lines.is_empty()).then(|| room.lines.clone());
            let reason = ending.reason();
            async move {
                if let Some(lines) = lines {
                    store(lines.clone()).await?;
                    println!("{name}: saved {lines:?} at the end, because {reason}");
                }
                Ok(())
            }
        })
        .spawn_on(host)?;
    Ok((game.handle(), chat))
}

pub async fn run() -> Result<(), BoxError> {
    let host = Host::builder().max_loops(1_000).build()?;
    let ((tavern, chat), (attic, _)) = (open(&host, "tavern")?, open(&host, "attic")?);

    let presence = tavern.enter();
    chat.send("hello").await?;
    while tavern.with(|room| room.saved).await? == 0 {
        tavern.sleep(Duration::from_millis(50)).await?;
    }
    for room in host.loops() {
        println!("{}: {}, {} present", room.name(), room.status().mode(), room.status().present());
    }

    chat.send("goodbye").await?;
    drop(presence);
    while tavern.status().mode() != Mode::Idle {
        sleep(Duration::from_millis(10)).await;
    }
    println!("tavern: idle, having heard {:?}", tavern.with(|room| room.lines.clone()).await?);

    let weak = attic.downgrade();
    attic.stop();
    attic.ended().await?;
    println!("attic: ended after {} frames", attic.status().frame());
    drop(attic);
    println!("attic: a weak handle {} it alive", if weak.upgrade().is_some() { "keeps" } else { "does not keep" });

    host.shutdown().await?;
    println!("{} rooms are left", host.len());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    run().await
}
