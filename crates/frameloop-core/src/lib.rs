//! The arithmetic of time for frameloop.
