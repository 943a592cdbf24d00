//! Prints each comparison when it is made, and a short table of them all at the end.

use crate::timing::{Figure, Work};

pub const TRILBY: &str = "Trilby";
/// The same kernel, compiled without its checks.
pub const UNCHECKED: &str = "without checks";
/// The same algorithm in CUDA C++. The geometric mean is over these.
pub const TWIN: &str = "CUDA C++";

/// Comparisons, each with Trilby's figure first.
#[derive(Default)]
pub struct Table(Vec<(String, Work, Vec<Figure>)>);

impl Table {
    pub fn add(&mut self, title: &str, work: Work, figures: Vec<Figure>) {
        print_comparison(title, work, &figures);
        self.0.push((title.into(), work, figures));
    }

    pub fn print(&self) {
        println!(
            "\n`twin` and `others`: Trilby's speed over theirs. `checks`: time with over without."
        );
        println!("{:<42}{:>16} {:>6} {:>6}  others", "", TRILBY, "twin", "checks");
        let mut over_twins = Vec::new();
        for (title, work, figures) in &self.0 {
            let (ours, peers) = figures.split_first().expect("a comparison has Trilby's figure");
            let speed = |peer: &Figure| peer.seconds / ours.seconds;
            let over = |name| peers.iter().find(|peer| peer.name == name).map(speed);
            let [twin, checks] = [over(TWIN), over(UNCHECKED).map(f64::recip)]
                .map(|ratio| ratio.map_or(String::new(), |ratio| format!("{ratio:.3}")));
            let others = peers.iter().filter(|peer| ![TWIN, UNCHECKED].contains(&peer.name));
            let others: Vec<_> =
                others.map(|peer| format!("{:.3} {}", speed(peer), peer.name)).collect();
            let (rate, others) = (work.show(ours.seconds), others.join(", "));
            println!("{title:<42}{rate} {twin:>6} {checks:>6}  {others}");
            over_twins.extend(over(TWIN));
        }
        print_mean("twins", &over_twins);
    }
}

pub fn print_comparison(title: &str, work: Work, figures: &[Figure]) {
    println!("{title}");
    for Figure { name, seconds, spread } in figures {
        let (shown, spread) = (work.show(*seconds), spread * 100.0);
        let time = matches!(work, Work::Rate(..)).then(|| Work::MILLISECONDS.show(*seconds));
        println!("  {name:<22}{shown} ±{spread:>4.1}% {}", time.unwrap_or_default());
    }
}

/// Sums up Trilby's speeds over those of `peers`, if there are any.
pub fn print_mean(peers: &str, speeds: &[f64]) {
    if let Some(least) = speeds.iter().copied().reduce(f64::min) {
        let count = speeds.len();
        let mean = speeds.iter().product::<f64>().powf(1.0 / count as f64);
        println!("over {count} {peers}: geometric mean {mean:.3}, least {least:.3}");
    }
}
