//! The figures of a run.

mod chart;
mod setting;
mod table;

use serde::{Serialize, Serializer};

use self::setting::Setting;
use crate::contender::Contender;
use crate::effort::Effort;

#[derive(Debug, Serialize)]
pub struct Report {
    setting: Setting,
    effort: Effort,
    figures: Vec<Figure>,
    pub failures: Vec<String>,
}

/// One quantity, for each contender.
#[derive(Debug, Serialize)]
pub struct Figure {
    measure: String,
    title: String,
    unit: &'static str,
    pub rows: Vec<Row>,
    #[serde(skip)]
    charted: bool,
}

#[derive(Debug, Serialize)]
pub struct Row {
    #[serde(serialize_with = "label")]
    pub contender: Contender,
    pub value: f64,
    /// The readings of which the value is the median.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trials: Vec<f64>,
    /// In a search, the lowest count that was not held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_held: Option<usize>,
    pub ratio: Option<Ratio>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Ratio {
    #[serde(serialize_with = "label")]
    peer: Contender,
    value: f64,
}

impl Report {
    pub fn new(effort: Effort) -> Self {
        Self { setting: Setting::here(), effort, figures: Vec::new(), failures: Vec::new() }
    }

    pub fn add(&mut self, measure: &str, figures: Vec<Figure>) {
        self.figures.extend(figures.into_iter().map(|figure| Figure { measure: measure.into(), ..figure }));
    }

    /// Why the figures should not be quoted, if they should not.
    fn caveat(&self) -> Option<&'static str> {
        let debug = self.setting.debug_build.then_some("A debug build: the figures mean nothing.");
        debug.or(self.effort.quick.then_some("A quick run: the figures are rough."))
    }
}

impl Row {
    pub fn new(contender: Contender, value: f64) -> Self {
        Self { contender, value, trials: Vec::new(), not_held: None, ratio: None }
    }
}

impl Figure {
    pub fn new(title: impl Into<String>, unit: &'static str, rows: Vec<Row>) -> Self {
        Self { measure: String::new(), title: title.into(), unit, rows, charted: false }
    }

    pub fn charted(self) -> Self {
        Self { charted: true, ..self }
    }

    pub fn value(&self, contender: Contender) -> Option<f64> {
        self.rows.iter().find(|row| row.contender == contender).map(|row| row.value)
    }

    pub fn lowest_peer(&self) -> Contender {
        let peers = self.rows.iter().filter(|row| !row.contender.is_frameloop());
        peers.min_by(|a, b| a.value.total_cmp(&b.value)).map_or(Contender::HandWritten, |row| row.contender)
    }

    /// Gives frameloop's rows their ratio to this peer.
    pub fn against(mut self, peer: Contender) -> Self {
        let theirs = self.value(peer);
        for row in self.rows.iter_mut().filter(|row| row.contender.is_frameloop()) {
            row.ratio = ratio(row.value, peer, theirs);
        }
        self
    }
}

fn ratio(ours: f64, peer: Contender, theirs: Option<f64>) -> Option<Ratio> {
    theirs.filter(|theirs| *theirs > 0.0).map(|theirs| Ratio { peer, value: ours / theirs })
}

fn label<S: Serializer>(contender: &Contender, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(contender.label())
}

/// Three significant digits of a small number, and all the whole digits of a large one.
fn short(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().take_while(|step| value.abs() < **step).count();
    let mut text = format!("{value:.decimals$}");
    if decimals > 0 {
        return text.trim_end_matches('0').trim_end_matches('.').to_owned();
    }
    let sign = usize::from(value < 0.0);
    for at in (sign + 1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    text
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::contender::Contender::{HandWritten, Spawn, SpinSleep};

    fn figure(rows: &[(Contender, f64)]) -> Figure {
        Figure::new("cost", "µs", rows.iter().map(|&(contender, value)| Row::new(contender, value)).collect())
    }

    #[test]
    fn only_frameloop_gets_a_ratio_and_only_to_a_peer_with_a_figure() {
        let ratios = |peer| {
            let figure = figure(&[(Spawn, 5.0), (HandWritten, 10.0), (SpinSleep, 0.0)]).against(peer);
            Vec::from_iter(figure.rows.iter().map(|row| row.ratio.map(|ratio| ratio.value)))
        };
        assert_eq!((ratios(HandWritten), ratios(SpinSleep)), (vec![Some(0.5), None, None], vec![None; 3]));
    }

    #[test]
    fn the_best_peer_is_never_frameloop() {
        assert_eq!(figure(&[(Spawn, 1.0), (HandWritten, 9.0), (SpinSleep, 4.0)]).lowest_peer(), SpinSleep);
    }

    #[test]
    fn numbers_are_short() {
        let shown = [0.0, 0.4567, 1.5, 10.0, 99.99, 100.0, 1_540.4, 1e6, -123.0].map(short);
        assert_eq!(shown, ["0", "0.457", "1.5", "10", "100", "100", "1,540", "1,000,000", "-123"]);
    }
}
