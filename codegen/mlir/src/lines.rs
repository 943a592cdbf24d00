//! Line tables by way of LLVM.
//!
//! LLVM 22 writes only the innermost place into PTX, and escapes paths in a way that `ptxas` cannot read. So each frame
//! goes to LLVM as a file of its own, `path#number`, and [`restore`] rewrites the directives that come back.

use rustc_hash::FxHashMap;
use trilby_ir::Location;
use trilby_ptx::lines::{Frames, LineTable, spelled};

/// The file that LLVM is told `location` is in.
pub(crate) fn file_of(frames: &Frames<'_>, location: &Location) -> String {
    format!("{}#{}", spelled(location.file()), frames.number_of(location))
}

/// Comments for the end of a listing, each after `marker`, that say where each frame was inlined.
pub(crate) fn legend(frames: &Frames<'_>, marker: &str) -> String {
    let line = |(number, call): (usize, Option<&Location>)| {
        let call = call?;
        Some(format!(
            "{marker} #{number} is inlined at {}:{}\n",
            file_of(frames, call),
            call.line()
        ))
    };
    frames.calls().enumerate().filter_map(line).collect()
}

/// LLVM's `ptx` with the real files, and with `inlined_at` for each call.
pub(crate) fn restore(frames: &Frames<'_>, ptx: &str) -> String {
    let declared: FxHashMap<&str, usize> = ptx.lines().filter_map(file_directive).collect();
    let (mut table, mut text) = (LineTable::new(frames), String::new());
    for line in ptx.lines().filter(|line| !is_scaffolding(line)) {
        let place = loc_directive(line)
            .and_then(|(file, line, column)| Some((*declared.get(file)?, line, column)));
        match place {
            Some(place) => table.write_place(place, &mut text),
            None => text.extend([line, "\n"]),
        }
    }
    text + &table.tables()
}

/// LLVM's number for a file, and the frame that it stands for.
fn file_directive(line: &str) -> Option<(&str, usize)> {
    let (file, path) = line.strip_prefix("\t.file\t")?.split_once(' ')?;
    Some((file, path.strip_suffix('"')?.rsplit_once('#')?.1.parse().ok()?))
}

/// LLVM's number for a file, a line and a column.
fn loc_directive(line: &str) -> Option<(&str, u32, u32)> {
    let mut words = line.strip_prefix("\t.loc\t")?.split_whitespace();
    Some((words.next()?, words.next()?.parse().ok()?, words.next()?.parse().ok()?))
}

/// Whether the line is one of the frames' files, or is there only for DWARF, which is not written.
fn is_scaffolding(line: &str) -> bool {
    let starts = ["$L__tmp", "$L__func_begin", "$L__func_end", "\t.section\t.debug_macinfo"];
    file_directive(line).is_some() || starts.iter().any(|start| line.starts_with(start))
}
