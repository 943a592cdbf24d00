//! Finds the edges in a PNG or JPEG, on the backend that `TRILBY_BACKEND` names.

mod filter;

use std::{
    error::Error,
    fs,
    io::Cursor,
    path::{Path, PathBuf},
    process::ExitCode,
};

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage};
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
    let picture = match input {
        Some(path) => read(&path).map_err(|error| {
            format!("cannot read {}: {}", path.display(), error.to_string().trim())
        })?,
        None => draw(),
    };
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

/// The picture the right way up, whatever its size and whatever its name says of its format.
fn read(path: &Path) -> image::ImageResult<DynamicImage> {
    let mut reader = ImageReader::open(path)?.with_guessed_format()?;
    reader.no_limits();
    let mut decoder = reader.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// A hat on a shaded wall, in whole numbers so that every machine draws the same one.
fn draw() -> DynamicImage {
    let picture = RgbImage::from_fn(480, 320, |x, y| {
        let within = |centre: u32, width: u32, height: u32| {
            (x.abs_diff(240) * height).pow(2) + (y.abs_diff(centre) * width).pow(2)
                <= (width * height).pow(2)
        };
        let crown = within(200, 110, 140) && y < 215 && !within(55, 45, 28);
        match (crown, within(220, 190, 40)) {
            (true, _) if y > 180 => Rgb([150, 30, 40]),
            (true, _) => Rgb([45, 40, 40]),
            (false, true) => Rgb([25, 22, 22]),
            (false, false) => Rgb([230, (225 - y / 8) as u8, (200 - x / 8) as u8]),
        }
    });
    picture.into()
}
