//! frameloop-net through its public API. Most tests run under paused time, over a `Link`.

mod bad_clients;
mod bad_servers;
#[cfg(feature = "sqlite")]
mod cluster;
mod differences;
mod ending;
mod entering;
mod random_values;
mod random_views;
mod resuming;
mod rig;
mod showing;
mod simulation;
mod sockets;
mod steering;
mod stuck_inputs;
mod turnover;
