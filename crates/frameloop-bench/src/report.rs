//! The figures of a run, and the targets that they are judged by.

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
    pub targets: Vec<Target>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Ratio {
    #[serde(serialize_with = "label")]
    peer: Contender,
    value: f64,
}

#[derive(Debug, Serialize)]
pub struct Target {
    text: String,
    /// The ratio that it judges, if it is about one.
    ratio: Option<Ratio>,
    /// `None` if its peer gave no figure to compare with.
    met: Option<bool>,
}

#[derive(Clone, Copy, Debug)]
pub enum Bound {
    AtMost(f64),
    AtLeast(f64),
    Below(f64),
    RatioAtMost(f64, Contender),
    RatioAtLeast(f64, Contender),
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
        Self { contender, value, trials: Vec::new(), not_held: None, ratio: None, targets: Vec::new() }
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

    pub fn target(mut self, contender: Contender, bound: Bound) -> Self {
        let Some(index) = self.rows.iter().position(|row| row.contender == contender) else { return self };
        let value = self.rows[index].value;
        let absolute = |sign, limit, met| Target {
            text: format!("{sign} {} {}", short(limit), self.unit),
            ratio: None,
            met: Some(met),
        };
        let relative = |sign, limit: f64, peer: Contender, meets: fn(&f64, &f64) -> bool| {
            let ratio = ratio(value, peer, self.value(peer));
            let met = ratio.map(|ratio| meets(&ratio.value, &limit));
            Target { text: format!("{sign} {limit}× {}", peer.label()), ratio, met }
        };
        let target = match bound {
            Bound::AtMost(limit) => absolute('≤', limit, value <= limit),
            Bound::AtLeast(limit) => absolute('≥', limit, value >= limit),
            Bound::Below(limit) => absolute('<', limit, value < limit),
            Bound::RatioAtMost(limit, peer) => relative('≤', limit, peer, f64::le),
            Bound::RatioAtLeast(limit, peer) => relative('≥', limit, peer, f64::ge),
        };
        self.rows[index].targets.push(target);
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
    use super::Bound::*;
    use super::*;
    use crate::contender::Contender::{Bevy, HandWritten, Host, Spawn, SpinSleep};

    fn figure(rows: &[(Contender, f64)]) -> Figure {
        Figure::new("cost", "µs", rows.iter().map(|&(contender, value)| Row::new(contender, value)).collect())
    }

    fn met(bound: Bound) -> Option<bool> {
        figure(&[(Host, 5.0), (HandWritten, 10.0), (SpinSleep, 0.0)]).target(Host, bound).rows[0].targets[0].met
    }

    #[test]
    fn targets_are_met_up_to_their_limits_and_no_further() {
        let inside =
            [AtMost(5.0), AtLeast(5.0), Below(5.1), RatioAtMost(0.5, HandWritten), RatioAtLeast(0.5, HandWritten)];
        let outside =
            [AtMost(4.9), AtLeast(5.1), Below(5.0), RatioAtMost(0.4, HandWritten), RatioAtLeast(0.6, HandWritten)];
        assert_eq!((inside.map(met), outside.map(met)), ([Some(true); 5], [Some(false); 5]));
    }

    #[test]
    fn a_peer_that_is_absent_or_held_nothing_gives_no_verdict() {
        assert_eq!((met(RatioAtMost(0.2, Bevy)), met(RatioAtLeast(3.0, SpinSleep))), (None, None));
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
