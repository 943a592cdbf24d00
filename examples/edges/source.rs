//! Where the picture comes from.

use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageReader, Rgb, RgbImage};

/// The picture in a file, or one line that says why it cannot be read.
pub fn read(path: &Path) -> Result<DynamicImage, String> {
    let one_line = |error: image::ImageError| {
        error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
    };
    decode(path).map_err(|error| format!("cannot read {}: {}", path.display(), one_line(error)))
}

/// The picture the right way up, whatever its size and whatever its name says of its format.
fn decode(path: &Path) -> image::ImageResult<DynamicImage> {
    let mut reader = ImageReader::open(path)?.with_guessed_format()?;
    reader.no_limits();
    let mut decoder = reader.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// A hat on a shaded wall, in whole numbers so that every machine draws the same one.
pub fn draw() -> DynamicImage {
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
