//! `trilby cache`.

use std::{fs, io, io::Write};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use trilby_runtime::DiskCache;

#[derive(Args)]
pub struct Options {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Removes every entry, and no other file
    Clear,
}

pub fn run(options: &Options, out: &mut dyn Write) -> Result<()> {
    let Some(cache) = DiskCache::try_from_env()? else {
        return Ok(writeln!(out, "there is no cache; TRILBY_CACHE_DIR can name a folder for one")?);
    };
    let root = cache.root().display();
    let entries = cache.entries().with_context(|| format!("cannot read {root}"))?;
    let (count, bytes) = (entries.len(), entries.iter().map(|(len, _)| len).sum::<u64>());
    let size = format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
    match options.action {
        None => writeln!(out, "{root}\n{count} entries, {size} of {} MiB", cache.capacity() >> 20)?,
        Some(Action::Clear) => {
            for (_, path) in entries {
                match fs::remove_file(&path) {
                    // Another process has made room.
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    other => other.with_context(|| format!("cannot remove {}", path.display()))?,
                }
            }
            writeln!(out, "removed {count} entries, {size}, from {root}")?;
        }
    }
    Ok(())
}
