//! A report as an SVG: a panel of bars for each main figure, on a linear scale from zero.

use super::{Figure, Report, short};

// There is no background, so these are middle tones that read on white and on black.
const INK: &str = "#737b86";
const OURS: &str = "#2f81f7";
const PEERS: &str = "#8c959f";

const COLUMNS: usize = 2;
const PANEL_WIDTH: usize = 450;
const LABEL_WIDTH: usize = 140;
const BAR_WIDTH: f64 = 200.0;
const LINE_HEIGHT: usize = 20;

impl Report {
    pub fn chart(&self) -> String {
        let any_main = self.figures.iter().any(|figure| figure.charted);
        let figures: Vec<_> = self.figures.iter().filter(|figure| figure.charted || !any_main).collect();
        let (mut body, mut top) = (String::new(), LINE_HEIGHT);
        for band in figures.chunks(COLUMNS) {
            body.extend(band.iter().enumerate().map(|(column, figure)| panel(figure, 10 + column * PANEL_WIDTH, top)));
            top += (band.iter().map(|figure| figure.rows.len()).max().unwrap_or(0) + 2) * LINE_HEIGHT;
        }
        let key =
            format!("More is better for loops and matches held, and less elsewhere. {}", self.caveat().unwrap_or(""));
        for note in [key, self.setting.hardware()] {
            body += &format!("<text x=\"10\" y=\"{top}\" font-size=\"12\">{}</text>\n", escape(note.trim()));
            top += LINE_HEIGHT;
        }
        let width = COLUMNS * PANEL_WIDTH;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"{width}\" height=\"{top}\" \
             viewBox=\"0 0 {width} {top}\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"13\" fill=\"{INK}\">\n\
             <title>frameloop beside its peers</title>\n{body}</svg>\n"
        )
    }
}

fn panel(figure: &Figure, left: usize, top: usize) -> String {
    let mut svg = format!("<text x=\"{left}\" y=\"{top}\" font-weight=\"bold\">{}</text>\n", escape(&figure.title));
    let longest = figure.rows.iter().map(|row| row.value).fold(f64::MIN_POSITIVE, f64::max);
    let axis = left + LABEL_WIDTH;
    for (index, row) in figure.rows.iter().enumerate() {
        let y = top + (index + 1) * LINE_HEIGHT;
        let width = (row.value / longest * BAR_WIDTH).max(1.0);
        let colour = if row.contender.is_frameloop() { OURS } else { PEERS };
        let (label, value, unit) = (row.contender.label(), short(row.value), figure.unit);
        let (label_x, bar_y, value_x) = (axis - 8, y - 11, axis as f64 + width + 6.0);
        svg += &format!(
            "<text x=\"{label_x}\" y=\"{y}\" text-anchor=\"end\">{label}</text>\
             <rect x=\"{axis}\" y=\"{bar_y}\" width=\"{width:.1}\" height=\"13\" rx=\"2\" fill=\"{colour}\"/>\
             <text x=\"{value_x:.1}\" y=\"{y}\">{value} {unit}</text>\n"
        );
    }
    svg
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
