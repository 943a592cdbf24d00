//! Finds the edges in a PNG or JPEG, on the backend that `TRILBY_BACKEND` names.

mod filter;
mod source;

use std::{error::Error, fs, io::Cursor, path::PathBuf, process::ExitCode};

use image::ImageFormat;
use lexopt::prelude::*;
use trilby::prelude::*;

const USAGE: &str = "usage: edges [PICTURE] [-o OUT]

Blurs a PNG or JPEG, finds its edges and writes them to OUT as a PNG (default: edges.png).
Without a picture it draws one. TRILBY_BACKEND picks the backend.";

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("edges: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<(), Box<dyn Error>> {
    let (mut input, mut output) = (None, PathBuf::from("edges.png"));
    let mut arguments = lexopt::Parser::from_env();
    while let Some(argument) = arguments.next()? {
        match argument {
            Short('o') => output = arguments.value()?.into(),
            Value(path) if input.is_none() => input = Some(PathBuf::from(path)),
            Short('h') | Long("help") => {
                println!("{USAGE}");
                return Ok(());
            }
            other => return Err(format!("{}; try --help", other.unexpected()).into()),
        }
    }

    let accelerator = Accelerator::from_env()?;
    let picture = input.map_or_else(|| Ok(source::draw()), |path| source::read(&path))?;
    let mut png = Cursor::new(Vec::new());
    filter::edges(&accelerator, &picture)?.write_to(&mut png, ImageFormat::Png)?;
    fs::write(&output, png.into_inner())
        .map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    println!(
        "wrote {} ({} × {}) on {}",
        output.display(),
        picture.width(),
        picture.height(),
        accelerator.name()
    );
    Ok(())
}
