//! The real binary, driven as its users drive it. Nothing here depends on how fast the machine is.

#![cfg(unix)]

mod cluster;
mod console;
mod files;
mod flags;
mod kept_files;
mod metrics;
mod network;
mod nodes;
mod past;
mod process;
mod saves;
