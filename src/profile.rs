//! Profiles by source line, from the interpreter's model of a GPU's warps.

use std::fmt;

use crate::{Accelerator, Call, NDRange, ProfileOperation, ProfileRow, Result};

impl Accelerator {
    /// Runs a kernel on the interpreter, whatever this accelerator's backend is, and counts for each
    /// line what a GPU's warps would do there. The kernel is checked, and writes its buffers as usual.
    pub fn profile(&self, range: NDRange, call: Call<'_>) -> Result<Profile> {
        let Some(call) = self.checked(range, &call)? else { return Ok(Profile(Vec::new())) };
        // So that earlier dispatches print first, and their faults are not lost.
        self.synchronize()?;
        call.catch_up(None);
        trilby_interpreter::profile(&call).map(Profile)
    }
}

/// The counts from [`Accelerator::profile`]. It displays as a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile(Vec<ProfileRow>);

impl Profile {
    /// One row for each line, operation and memory that a warp reached, in the order of the source.
    pub fn rows(&self) -> &[ProfileRow] {
        &self.0
    }
}

/// The columns from this one on hold numbers.
const FIRST_NUMBER: usize = 3;
const HEADINGS: [&str; 8] =
    ["line", "operation", "memory", "requests", "sectors", "conflicts", "divergent", "per request"];

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table: Vec<_> =
            [HEADINGS.map(String::from)].into_iter().chain(self.0.iter().map(cells)).collect();
        for (number, row) in table.iter().enumerate() {
            let mut line = String::new();
            for (column, cell) in row.iter().enumerate() {
                let width = table.iter().map(|row| row[column].chars().count()).fold(0, usize::max);
                line += &if column < FIRST_NUMBER {
                    format!("{cell:<width$}  ")
                } else {
                    format!("{cell:>width$}  ")
                };
            }
            write!(f, "{}{}", if number == 0 { "" } else { "\n" }, line.trim_end())?;
        }
        Ok(())
    }
}

fn cells(row: &ProfileRow) -> [String; HEADINGS.len()] {
    let (operation, measured) = match row.operation {
        ProfileOperation::BufferLoad => ("load", 0),
        ProfileOperation::BufferStore => ("store", 0),
        ProfileOperation::BufferAtomic => ("atomic", 0),
        ProfileOperation::GroupLoad => ("group load", 1),
        ProfileOperation::GroupStore => ("group store", 1),
        ProfileOperation::GroupAtomic => ("group atomic", 1),
        _ => ("branch", 2),
    };
    let counts = [row.sectors, row.bank_conflicts, row.divergent];
    let count =
        |which: usize| if which == measured { counts[which].to_string() } else { String::new() };
    [
        format!("{}:{}", row.file, row.line),
        operation.into(),
        row.memory.clone().unwrap_or_default(),
        row.requests.to_string(),
        count(0),
        count(1),
        count(2),
        format!("{:.2}", counts[measured] as f64 / row.requests as f64),
    ]
}
