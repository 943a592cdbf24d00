//! `trilby devices`.

use std::io::Write;

use anyhow::Result;
use trilby::{Accelerator, Backend};

pub fn run(out: &mut dyn Write) -> Result<()> {
    // Whoever has asked for a device that is not there needs the list most.
    let default = Accelerator::from_env().map(|accelerator| accelerator.name());
    for backend in Backend::available() {
        let mark =
            if default.as_ref().is_ok_and(|name| *name == backend.to_string()) { '*' } else { ' ' };
        let description = describe(backend).unwrap_or_else(|error| error.to_string());
        writeln!(out, "{mark} {backend:<12} {description}")?;
    }
    Ok(default.map(drop)?)
}

pub fn describe(backend: Backend) -> trilby::Result<String> {
    let opened = backend.open()?;
    let (Some(hardware), Some(cores), Some(generator)) =
        (opened.hardware(), opened.cores(), opened.code_generator())
    else {
        return Ok("checks for races, deadlocks and unwritten memory".into());
    };
    Ok(match backend {
        Backend::Cpu => format!("{cores} threads, with code from {generator:?}"),
        _ => format!("{hardware}, with {cores} multiprocessors"),
    })
}
