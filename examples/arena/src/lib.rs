//! A ball game for two teams.

pub mod game;
