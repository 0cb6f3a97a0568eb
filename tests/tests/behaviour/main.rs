//! What a user can rely on, tested through the public API alone.

mod advance;
mod async_fns;
mod bad_values;
mod blocking;
mod buttons;
mod catch_up;
mod commands;
mod conditions;
mod cuts;
mod destructors;
mod ending;
mod faults;
mod gates;
mod hand_made;
mod hangs;
mod health;
mod host;
mod inputs;
mod jobs;
mod logs;

mod neighbours;
mod on_demand;
mod outputs;
mod pause;
mod ports;
mod presence;
mod publishers;
mod rates;
mod real_time;
mod requests;
mod roots;
mod seats;
mod settings;
mod sharing;
mod statistics;
mod subscribers;
mod switches;
mod tasks;
mod time;
mod timers;
mod types;
mod waiting;

mod prelude {
    pub use std::pin::pin;
    pub use std::sync::Arc;
    pub use std::time::Duration;

    pub use frameloop::*;
    pub use frameloop_tests::*;
    pub use tokio::sync::{mpsc, oneshot};
    pub use tokio::time::{Instant, sleep, timeout};
}
