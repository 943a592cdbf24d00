//! Prints each of the CPU's comparisons when it is made, and a short table of them all at the end.

use super::{CRANELIFT, ISPC, POCL, RAYON};
use crate::{
    table::{TRILBY, print_comparison, print_mean},
    timing::{Figure, Work},
};

pub const PEERS: [&str; 3] = [POCL, ISPC, RAYON];

#[derive(Default)]
pub struct Summary {
    lines: Vec<String>,
    /// Trilby's speeds over each of [`PEERS`], for the means.
    speeds: [Vec<f64>; 3],
    /// The speeds with Cranelift over rayon.
    with_cranelift: Vec<f64>,
    notes: Vec<String>,
}

impl Summary {
    /// Adds a comparison, with Trilby's figure first. It enters the means of the peers in `counted`.
    pub fn add(&mut self, title: &str, work: Work, figures: &[Figure], counted: &[&str]) {
        print_comparison(title, work, figures);
        let (ours, peers) = figures.split_first().expect("a comparison has Trilby's figure");
        let mut line = format!("{title:<42}{}", work.show(ours.seconds));
        for (name, speeds) in PEERS.iter().zip(&mut self.speeds) {
            let peer = peers.iter().find(|peer| peer.name == *name);
            let cell = match peer.map(|peer| peer.seconds / ours.seconds) {
                Some(speed) if counted.contains(name) => {
                    speeds.push(speed);
                    format!("{speed:.3} ")
                }
                Some(speed) => format!("({speed:.3})"),
                None => String::new(),
            };
            line += &format!("{cell:>10}");
        }
        let seconds = |name| Some(peers.iter().find(|peer| peer.name == name)?.seconds);
        if let Some(speed) =
            seconds(RAYON).zip(seconds(CRANELIFT)).map(|(theirs, ours)| theirs / ours)
        {
            self.with_cranelift.push(speed);
            line += &format!("{speed:>10.3}");
        }
        self.lines.push(line);
    }

    /// Adds a line below the table.
    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    pub fn print(&self) {
        println!();
        if !self.lines.is_empty() {
            println!("Trilby's speed over each peer's. Those in brackets are not in the means.");
            println!(
                "{:<42}{TRILBY:>8}{:7}{POCL:>10}{ISPC:>10}{RAYON:>10}  {CRANELIFT}, over rayon",
                "", ""
            );
        }
        self.lines.iter().for_each(|line| println!("{}", line.trim_end()));
        for (name, speeds) in PEERS.iter().zip(&self.speeds) {
            print_mean(&format!("twins in {name}"), speeds);
        }
        print_mean(&format!("loops in {RAYON}, {CRANELIFT}"), &self.with_cranelift);
        self.notes.iter().for_each(|note| println!("{note}"));
    }
}
