//! A ball game for two teams.
