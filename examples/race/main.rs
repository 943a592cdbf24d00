//! Runs a kernel that has a race, and its mended twin. With `TRILBY_BACKEND=interpreter` the race
//! is reported.

mod scan;

fn main() -> trilby::Result<()> {
    println!("{}", scan::outcomes(&trilby::Accelerator::from_env()?)?);
    Ok(())
}
