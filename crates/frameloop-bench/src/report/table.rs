//! A report as text.

use super::{Figure, Ratio, Report, Row, short};

type Cells = [String; 5];

impl Report {
    pub fn table(&self) -> String {
        let header = ["contender", "figure", "ratio to peer", "target", "met"].map(String::from);
        let bodies: Vec<Vec<Cells>> =
            self.figures.iter().map(|figure| figure.rows.iter().flat_map(|row| cells(figure, row)).collect()).collect();
        let all = || bodies.iter().flatten().chain([&header]);
        let [a, b, c, d] = [0, 1, 2, 3].map(|at| all().map(|cells| cells[at].chars().count()).max().unwrap_or(0));
        let line = |[contender, figure, ratio, target, met]: &Cells| {
            format!("  {contender:a$}  {figure:>b$}  {ratio:c$}  {target:d$}  {met}").trim_end().to_owned()
        };

        let mut lines = vec![self.setting.hardware(), self.setting.software(), String::new(), line(&header)];
        for (figure, body) in self.figures.iter().zip(&bodies) {
            lines.push(format!("\n{} [{}]", figure.title, figure.measure));
            lines.extend(body.iter().map(line));
        }

        let targets = || self.figures.iter().flat_map(|figure| &figure.rows).flat_map(|row| &row.targets);
        let [met, missed, open] = [Some(true), Some(false), None].map(|met| targets().filter(|t| t.met == met).count());
        lines.push(format!("\nTargets: {met} met, {missed} missed, {open} with no peer to judge by."));
        lines.extend((!cfg!(feature = "bevy")).then(|| "Bevy is left out: build with --features bevy.".into()));
        lines.extend(self.caveat().map(String::from));
        lines.join("\n")
    }
}

/// A line for each of the row's targets, or one if it has none.
fn cells(figure: &Figure, row: &Row) -> Vec<Cells> {
    let shown = |ratio: Option<Ratio>| {
        ratio.map(|ratio| format!("{}× {}", short(ratio.value), ratio.peer.label())).unwrap_or_default()
    };
    let mut lines = vec![Cells::default(); row.targets.len().max(1)];
    lines[0][0] = row.contender.label().into();
    lines[0][1] = format!("{} {}", short(row.value), figure.unit);
    lines[0][2] = shown(row.ratio);
    for (line, target) in lines.iter_mut().zip(&row.targets) {
        if target.ratio.is_some() {
            line[2] = shown(target.ratio);
        }
        line[3].clone_from(&target.text);
        line[4] = target.met.map_or("no peer", |met| if met { "yes" } else { "NO" }).into();
    }
    lines
}
