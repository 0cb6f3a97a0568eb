//! The command line: flags, the console, files and what is printed.

mod args;
mod command;
mod console;
mod desk;
mod duration;
mod files;
mod lines;
mod listen;
mod metrics;
mod node;
mod replay;
mod report;
mod routes;
mod screen;
mod serve;
mod signals;

pub use args::{Args, Tool};
pub use replay::replay;
pub use screen::Screen;
pub use serve::serve;
