//! Prints each comparison when it is made, and at the end the tables of `docs/performance.md`.

use crate::timing::{Figure, Work};

pub const TRILBY: &str = "Trilby";
/// The same kernel, compiled without its checks.
pub const UNCHECKED: &str = "without checks";
/// The same kernel from Trilby's own generator of PTX, where the first figure is MLIR's.
pub const OWN_PTX: &str = "default build";
/// The same algorithm in CUDA C++.
pub const TWIN: &str = "CUDA C++";

/// A mean of fewer rows says less than the rows do.
const MIN_SUMMED: usize = 5;

/// A column of the speed of one contender over that of another.
pub struct Ratio {
    pub heading: &'static str,
    pub of: &'static str,
    pub over: &'static str,
}

/// One piece of work, with Trilby's figure first.
pub struct Comparison {
    pub title: String,
    pub work: Work,
    pub figures: Vec<Figure>,
    /// The largest error of Trilby's result, where that is not exact.
    pub error: Option<f64>,
    /// The peers whose means it stays out of.
    pub uncounted: Vec<&'static str>,
}

impl Comparison {
    pub fn new(title: &str, work: Work, figures: Vec<Figure>) -> Self {
        Self { title: title.into(), work, figures, error: None, uncounted: Vec::new() }
    }

    fn speed(&self, of: &str, over: &str) -> Option<f64> {
        let seconds = |name| Some(self.figures.iter().find(|it| it.name == name)?.seconds);
        Some(seconds(over)? / seconds(of)?)
    }
}

/// Comparisons under their headings.
#[derive(Default)]
pub struct Tables(Vec<(&'static str, Comparison)>);

impl Tables {
    pub fn add(&mut self, heading: &'static str, comparison: Comparison) {
        let Comparison { title, work, figures, .. } = &comparison;
        println!("{title}");
        for Figure { name, seconds, spread } in figures {
            let time = matches!(work, Work::Rate(..)).then(|| Work::MILLISECONDS.show(*seconds));
            let (shown, spread) = (work.show(*seconds), spread * 100.0);
            println!("  {name:<22}{shown:>16} ±{spread:>4.1}% {}", time.unwrap_or_default());
        }
        self.0.push((heading, comparison));
    }

    /// Prints them as Markdown. A contender that none of the `ratios` names gets a line of its own.
    pub fn print(&self, ratios: &[Ratio]) {
        for section in self.0.chunk_by(|a, b| a.0 == b.0) {
            println!("\n### {}\n", section[0].0);
            print_rows(&rows(&Vec::from_iter(section.iter().map(|(_, it)| it)), ratios));
        }
    }
}

/// The headings, a line for each comparison and further peer, and the summaries.
fn rows(comparisons: &[&Comparison], ratios: &[Ratio]) -> Vec<Vec<String>> {
    let line = |start: [String; 4], middle: Vec<String>, end: [String; 3]| {
        Vec::from_iter(start.into_iter().chain(middle).chain(end))
    };
    let blank = || vec![String::new(); ratios.len()];
    let is_other = |peer: &&Figure| ratios.iter().all(|it| ![it.of, it.over].contains(&peer.name));
    let mut rows = vec![line(
        ["Work", TRILBY, "Spread", "Error"].map(String::from),
        ratios.iter().map(|ratio| ratio.heading.into()).collect(),
        ["Peer", "Its figure", "Speed over it"].map(String::from),
    )];
    let mut peers = Vec::new();
    for comparison @ Comparison { title, work, figures, error, uncounted } in comparisons {
        let cell = |Ratio { of, over, .. }: &Ratio| match comparison.speed(of, over) {
            Some(speed) if uncounted.contains(over) => format!("({})", ratio(speed)),
            speed => speed.map(ratio).unwrap_or_default(),
        };
        let (ours, error) = (&figures[0], error.map(|error| format!("{error:.1e}")));
        let spread = format!("{:.1}%", 100.0 * ours.spread);
        let start = [title.clone(), work.show(ours.seconds), spread, error.unwrap_or_default()];
        let mut others =
            figures[1..].iter().filter(is_other).inspect(|it| peers.push(it.name)).map(|peer| {
                [peer.name.into(), work.show(peer.seconds), ratio(peer.seconds / ours.seconds)]
            });
        rows.push(line(
            start,
            ratios.iter().map(cell).collect(),
            others.next().unwrap_or_default(),
        ));
        rows.extend(others.map(|end| line(Default::default(), blank(), end)));
    }
    let summed = |of: &str, over: &'static str| {
        let counted = comparisons.iter().filter(|it| !it.uncounted.contains(&over));
        summary(counted.filter_map(|it| it.speed(of, over)).collect())
    };
    let commonest = peers.iter().max_by_key(|peer| peers.iter().filter(|it| it == peer).count());
    for (position, name) in ["geometric mean", "median", "least"].into_iter().enumerate() {
        let cell = |all: [f64; 3]| format!("**{}**", ratio(all[position]));
        let middle = ratios.iter().map(|it| summed(it.of, it.over).map(cell).unwrap_or_default());
        let end = commonest
            .and_then(|&peer| Some([peer.into(), String::new(), cell(summed(TRILBY, peer)?)]));
        let mut row = line(Default::default(), middle.collect(), end.unwrap_or_default());
        if row.iter().any(|cell| !cell.is_empty()) {
            row[0] = format!("**{name}**");
            rows.push(row);
        }
    }
    rows
}

/// The geometric mean, the median and the least.
fn summary(mut speeds: Vec<f64>) -> Option<[f64; 3]> {
    speeds.sort_by(f64::total_cmp);
    let count = speeds.len();
    (count >= MIN_SUMMED).then(|| {
        let mean = speeds.iter().product::<f64>().powf(1.0 / count as f64);
        [mean, (speeds[(count - 1) / 2] + speeds[count / 2]) / 2.0, speeds[0]]
    })
}

/// A count for a title: a power of two as such, and any other in digits.
pub fn power(count: usize) -> String {
    if !count.is_power_of_two() {
        return count.to_string();
    }
    let raised =
        |digit: u8| ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'][usize::from(digit - b'0')];
    format!("2{}", String::from_iter(count.ilog2().to_string().bytes().map(raised)))
}

fn ratio(speed: f64) -> String {
    format!("{speed:.*}", if speed < 10.0 { 2 } else { 1 })
}

/// Leaves out the columns that have only a heading.
fn print_rows(rows: &[Vec<String>]) {
    let has_cells = |&column: &usize| rows[1..].iter().any(|row| !row[column].is_empty());
    let columns = Vec::from_iter((0..rows[0].len()).filter(has_cells));
    for (position, row) in rows.iter().enumerate() {
        println!("| {} |", Vec::from_iter(columns.iter().map(|&at| &*row[at])).join(" | "));
        if position == 0 {
            println!("|{}", "---|".repeat(columns.len()));
        }
    }
}
