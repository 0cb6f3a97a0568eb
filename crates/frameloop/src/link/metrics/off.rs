//! The same functions without the feature.

use crate::link::About;
use crate::model::{FrameReport, Outcomes, PortKind};

pub(crate) struct Keys;

impl Keys {
    pub fn labelled(_: &str) -> Box<Self> {
        Box::new(Self)
    }
}

#[derive(Default)]
pub(crate) struct FrameCounts {}

impl FrameCounts {
    pub fn count(&mut self, _: Option<&Keys>, _: FrameReport) {}

    pub fn flush(&mut self) {}
}

pub(crate) fn count_start(_: &About) {}

pub(crate) fn count_fault(_: Option<&Keys>) {}

pub(crate) fn introduce_saves(_: &About) {}

pub(crate) fn count_save(_: &About, _: bool) {}

pub(crate) fn count_refusals(_: &About, _: PortKind, _: &str, _: u64) {}

pub(crate) fn count_outcomes(_: &About, _: usize, _: &Outcomes) {}

pub(crate) struct PortMeters;

impl PortMeters {
    pub fn new(_: usize) -> Self {
        Self
    }
}

pub(crate) fn measure_ports(_: &About, _: bool) {}
