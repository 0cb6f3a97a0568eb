//! `publish`.

use std::sync::Mutex;

use crate::prelude::*;

type Seen = Arc<Mutex<Vec<(u64, u64)>>>;

/// Notes each state that is published, with its frame.
fn shown(builder: Builder<u64>) -> (Builder<u64>, impl Fn() -> Vec<(u64, u64)>) {
    let seen = Seen::default();
    let noted = seen.clone();
    let builder = builder.publish("view", move |steps, tick| noted.lock().unwrap().push((*steps, tick.frame())));
    (builder, move || std::mem::take(&mut *seen.lock().unwrap()))
}

#[apply(both_ways)]
async fn it_runs_once_at_spawn_last_in_each_frame_and_after_an_update_and_at_no_other_time() -> Outcome {
    let (builder, seen) = shown(counter(10).paused());
    let game = builder.system(Stage::After, "later", |steps, _| *steps += 100).spawn()?;
    assert_eq!(seen(), [(0, 0)]);
    let handle = game.handle();
    handle.advance_frames(2).await?;
    assert_eq!(seen(), [(101, 1), (202, 2)]);
    handle.update(|steps| *steps = 7).await?;
    assert_eq!(seen(), [(7, 2)]);

    handle.with(|_| ()).await?;
    handle.set_speed(2.0).await?;
    handle.set_system_enabled("view", false).await?;
    handle.update(|steps| *steps = 8).await?;
    handle.advance_frames(1).await?;
    assert_eq!((game.shutdown().await?, seen()), (109, vec![]));
    Ok(())
}

#[apply(both_ways)]
async fn one_in_a_root_sees_its_part_under_its_conditions() -> Outcome {
    let (views, mut view) = mpsc::unbounded_channel();
    let root = Root::<u32>::new("part").publish("view", move |part, _| _ = views.send(*part));
    let builder = Loop::builder(((), 1)).paused().mount(root, |all| &mut all.1).run_if("part", |all| all.1 != 2);
    let game = builder.spawn()?;
    for _ in 0..2 {
        game.handle().update(|all| all.1 += 1).await?;
    }
    game.shutdown().await?;
    assert_eq!([view.recv().await, view.recv().await, view.recv().await], [Some(1), Some(3), None]);
    Ok(())
}

#[apply(both_ways)]
async fn a_panic_between_frames_is_a_fault_under_the_loops_policy() -> Outcome {
    let fragile = |start, policy| {
        Loop::builder(start).on_fault(policy).publish("view", |state: &u8, _| assert_ne!(*state, 1, "cannot show"))
    };
    let error = fragile(1, FaultPolicy::Stop).spawn()?.join().await.unwrap_err();
    assert!(error.to_string().contains(r#"system "view" (stage After, frame 0) panicked"#), "{error}");

    for (policy, mode) in
        [(FaultPolicy::Stop, Mode::Ended), (FaultPolicy::Pause, Mode::Paused), (FaultPolicy::Continue, Mode::Running)]
    {
        let game = fragile(0, policy).spawn()?;
        game.handle().update(|state| *state = 1).await?;
        assert_eq!((game.handle().status().mode(), game.handle().status().faults()), (mode, 1));
    }
    Ok(())
}

#[apply(both_ways)]
async fn its_panic_leaves_the_state_suspect_only_if_it_ends_the_loop_inside_a_frame() -> Outcome {
    for (policy, in_frame, is_suspect) in
        [(FaultPolicy::Stop, true, true), (FaultPolicy::Stop, false, false), (FaultPolicy::Continue, true, false)]
    {
        let builder = counter(10).paused().on_fault(policy).publish("view", |steps, _| assert_ne!(*steps, 1));
        let game = builder.spawn()?;
        let handle = game.handle();
        if in_frame {
            handle.advance_frames(1).await.ok();
        } else {
            handle.update(|steps| *steps = 1).await?;
        }
        game.shutdown().await.ok();
        assert_eq!((handle.status().faults(), handle.ended().await?.may_be_half_updated()), (1, is_suspect));
    }
    Ok(())
}
