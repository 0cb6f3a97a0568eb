//! A report as text.

use super::{Figure, Report, Row, short};

type Cells = [String; 3];

impl Report {
    pub fn table(&self) -> String {
        let header = ["contender", "figure", "ratio to peer"].map(String::from);
        let bodies: Vec<Vec<Cells>> =
            self.figures.iter().map(|figure| figure.rows.iter().map(|row| cells(figure, row)).collect()).collect();
        let all = || bodies.iter().flatten().chain([&header]);
        let [a, b] = [0, 1].map(|at| all().map(|cells| cells[at].chars().count()).max().unwrap_or(0));
        let line = |[contender, figure, ratio]: &Cells| {
            format!("  {contender:a$}  {figure:>b$}  {ratio}").trim_end().to_owned()
        };

        let mut lines = vec![self.setting.hardware(), self.setting.software(), String::new(), line(&header)];
        for (figure, body) in self.figures.iter().zip(&bodies) {
            lines.push(format!("\n{} [{}]", figure.title, figure.measure));
            lines.extend(body.iter().map(line));
        }
        lines.extend((!cfg!(feature = "bevy")).then(|| "\nBevy is left out: build with --features bevy.".into()));
        lines.extend(self.caveat().map(String::from));
        lines.join("\n")
    }
}

fn cells(figure: &Figure, row: &Row) -> Cells {
    let ratio = row.ratio.map(|ratio| format!("{}× {}", short(ratio.value), ratio.peer.label()));
    [row.contender.label().into(), format!("{} {}", short(row.value), figure.unit), ratio.unwrap_or_default()]
}
