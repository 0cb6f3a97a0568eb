//! Values whose destructors panic. Two of them in one collection abort a process that drops it without a fence.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::prelude::*;

#[derive(Clone)]
struct Bomb(Arc<AtomicUsize>);

impl Drop for Bomb {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::Relaxed);
        std::panic::resume_unwind(Box::new("boom"));
    }
}

/// What makes bombs, and what says how many have gone off.
fn bombs() -> (impl Fn() -> Bomb + Clone + Send, impl Fn() -> usize) {
    let count = Arc::new(AtomicUsize::new(0));
    let shared = count.clone();
    (move || Bomb(shared.clone()), move || count.load(Ordering::Relaxed))
}

#[apply(start_paused)]
async fn those_in_the_systems_and_the_conditions_of_a_loop_that_is_refused() -> Outcome {
    let ((bomb, gone_off), input) = (bombs(), Input::<()>::new("taken", 1));
    let _owner = list::<()>(10).on_input(Stage::Early, &input, |_, (), _| {}).spawn()?;
    let builder = ["a", "b"].into_iter().fold(Loop::builder(()), |builder, name| {
        let (in_system, in_condition) = (bomb(), bomb());
        builder
            .system(Stage::Late, name, move |_, _| _ = std::hint::black_box(&in_system))
            .run_if(name, move |_| Arc::strong_count(&in_condition.0) > 0)
    });
    let refused = builder.on_input(Stage::Early, &input, |_, (), _| {}).spawn();
    assert!(matches!(refused.map_err(Error::from), Err(Error::PortInUse { .. })));
    assert_eq!(gone_off(), 4);
    Ok(())
}

#[test]
fn those_in_an_output_and_in_seats_that_no_loop_has() -> Outcome {
    let ((bomb, gone_off), events, controls) = (bombs(), Output::new("events", 2), StepInput::new("controls", 1));
    let seat = controls.join(1)?;
    for step in 1..=2 {
        events.send(&mut Tick::new(step, ms(1), ms(step)), bomb());
        seat.send(step, bomb())?;
    }
    drop((events, seat, controls));
    assert_eq!(gone_off(), 4);
    Ok(())
}

#[apply(start_paused)]
async fn those_in_a_step_that_a_fault_has_ended() -> Outcome {
    let ((bomb, gone_off), controls) = (bombs(), StepInput::new("controls", 2));
    let seats = [controls.join(1)?, controls.join(2)?];
    seats.iter().try_for_each(|seat| seat.send(1, bomb()))?;
    let game = counter(10).try_on_step_input("fixed", &controls, |_, _, _, _| Err("no".into())).spawn()?;
    assert_eq!(game.join().await.unwrap_err().into_state(), Some(1));
    // Each seat has kept a copy, to repeat.
    assert_eq!(gone_off(), 4);
    Ok(())
}
