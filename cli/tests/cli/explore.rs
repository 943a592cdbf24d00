//! The explorer's page, in headless Chromium.

use std::{
    env, fs,
    io::{self, Write},
    path::Path,
    process::Command,
};

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use trilby::{Error, Level, prelude::*};

use crate::{fails, specimen, succeeds, trilby};

const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn explore(folder: &Path) -> Command {
    let mut command = trilby(folder, "explore dump --root");
    command.arg(WORKSPACE);
    command
}

/// What `visit.js` sees of the page. Without a browser the test is skipped, unless `CHROMIUM` names one.
fn visit(folder: &Path) -> Option<Value> {
    let page = fs::read_to_string(folder.join("explore.html")).unwrap();
    let script = include_str!("visit.js");
    fs::write(folder.join("visit.html"), format!("{page}<script>{script}</script>")).unwrap();
    let named = env::var_os("CHROMIUM");
    let mut browser = Command::new(named.as_deref().unwrap_or("chromium".as_ref()));
    // Its sandbox cannot start as root, and the page is the test's own.
    browser.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
    ]);
    browser.args(["--user-data-dir=profile", "--dump-dom", "visit.html"]).current_dir(folder);
    let run = match browser.output() {
        Err(error) if named.is_none() => {
            _ = writeln!(
                io::stderr(),
                "skipped the explorer's page: cannot run `chromium`: {error}"
            );
            return None;
        }
        run => run.unwrap(),
    };
    let dom = String::from_utf8(run.stdout).unwrap();
    let (_, seen) = dom.split_once("<body>seen:").expect("the scripts run to their end");
    Some(
        serde_json::from_str(&percent_decode_str(seen.split(':').next()?).decode_utf8_lossy())
            .unwrap(),
    )
}

#[test]
fn pointing_at_a_line_lights_its_code_at_every_level() -> trilby::Result<()> {
    let (folder, mut levels) = (tempfile::tempdir().unwrap(), Vec::new());
    fs::create_dir(folder.path().join("dump")).unwrap();
    let accelerator = Accelerator::new(Backend::Cpu)?;
    let (table, mut data) = (accelerator.zeros(64)?, accelerator.zeros(64)?);
    let inspection =
        accelerator.inspect(NDRange::new(64), specimen::核::with(&table, &mut data))?;
    for &level in Level::ALL {
        match inspection.code(level) {
            Err(Error::Unavailable(_)) => continue,
            code => {
                let name = format!("dump/核-0123456789abcdef.{}", level.extension());
                fs::write(folder.path().join(name), code?).unwrap();
            }
        }
        levels.extend((!matches!(level, Level::CallGraph | Level::Report)).then_some(level));
    }
    succeeds(&mut explore(folder.path()));
    let Some(seen) = visit(folder.path()) else { return Ok(()) };

    let source = Vec::from_iter(include_str!("specimen.rs").lines());
    let marked = |mark: &str| *source.iter().find(|line| line.ends_with(mark)).unwrap();
    let functions = Vec::from_iter(source[4..].iter().filter(|line| !line.is_empty()));
    assert_eq!((&seen["source"], &seen["foreign"]), (&json!(functions), &json!(0)));
    assert_eq!(seen["title"], "核-0123456789abcdef in Trilby");
    assert_eq!(seen["checks"], json!([[marked("checked").trim(), "1 bounds check"]]));
    assert_eq!(seen["held"], json!([marked("last")]));
    assert!(
        seen["levels"]["ssa"]["text"].as_str().unwrap().contains("onerror=alert(1)> at #0:1:1")
    );

    assert_eq!(seen["levels"].as_object().unwrap().len(), levels.len());
    for level in levels {
        let (lit, graph) = (&seen["levels"][level.name()], &seen["graphs"][level.name()]);
        assert_eq!(graph.is_null(), level == Level::OpTree);
        assert!(graph.is_null() || graph["loops"].as_u64() >= Some(1), "{level}: {graph}");
        // Cranelift's listing has no places.
        if level == Level::HostAssembly && !cfg!(feature = "mlir") {
            continue;
        }
        let own = lit["own"].to_string().to_lowercase();
        assert!(own.contains("xor") || own.contains("lop3"), "{level}: {own}");
        assert!(!own.contains("store") && !own.contains(".rs#"), "{level}: {own}");
        assert_eq!(lit["back"][0], json!([marked("inner")]), "{level}");
        if level != Level::OpTree {
            assert_eq!(lit["called"], lit["own"], "{level}");
            assert_eq!(lit["back"][1], json!([marked("outer")]), "{level}");
            let reached = graph["reached"].as_array().unwrap();
            assert!(
                ["inner", "checked", "last"]
                    .iter()
                    .all(|it| reached.contains(&json!(marked(it).trim()))),
                "{level}: {graph}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_programs_own_dump_is_read_and_other_folders_are_errors() {
    let folder = tempfile::tempdir().unwrap();
    fails(&mut explore(folder.path()), "cannot read dump");
    fs::create_dir(folder.path().join("dump")).unwrap();
    fs::write(folder.path().join("dump/notes.txt"), "not Trilby's").unwrap();
    fails(&mut explore(folder.path()), "TRILBY_DUMP=all");

    succeeds(
        trilby(folder.path(), "doctor")
            .env("TRILBY_DUMP", "ssa,graph")
            .env("TRILBY_DUMP_DIR", "dump"),
    );
    let page = || fs::read_to_string(folder.path().join("explore.html")).unwrap();
    assert!(succeeds(&mut explore(folder.path())).contains("square"));
    assert!(page().contains("fn square(kc"));
    let rootless = trilby(folder.path(), "explore dump").output().unwrap();
    assert!(
        rootless.status.success() && String::from_utf8(rootless.stderr).unwrap().contains("--root")
    );

    // Only Rust files are taken into a page.
    let named = "file #0 \"Cargo.toml\"\n    return at #0:1:1\n";
    fs::write(folder.path().join("dump/other-0123456789abcdef.ssa.trilby"), named).unwrap();
    succeeds(&mut explore(folder.path()));
    assert!(!page().contains("[package]"));
}

#[test]
fn a_page_holds_only_the_functions_that_its_code_comes_from() {
    let source = r#"//! private module
        const KEY: &str = "private constant }"; #[kernel] fn first() { shown_1() } // private remark
        fn main() {
            let key = "private local";
            #[trilby::kernel(fast_math)]
            fn nested(a: [u8; 2]) {
                shown_2('}');
                shown_3()
            }
            written_by_a_macro!(shown_4);
        }
        #[device]
        impl Pair {
            fn unused(self) { private_method() }
            fn used(self) {
                shown_5()
            }
        }
        macro_rules! make { ($name:ident) => { const A: u8 = private_rule(); #[device] fn $name() {
            shown_6()
        } } }
        #[kernel]
        fn other() { private_kernel() }"#;
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("dump")).unwrap();
    let ops = [2, 7, 10, 15, 19, 999].map(|line| format!("    return at #0:{line}:1\n")).concat();
    let listing = format!("file #0 \"main.rs\"\n{ops}");
    fs::write(folder.path().join("dump/some-0123456789abcdef.ssa.trilby"), listing).unwrap();
    let page_of = |source: &str| {
        fs::write(folder.path().join("main.rs"), source).unwrap();
        succeeds(&mut trilby(folder.path(), "explore dump"));
        fs::read_to_string(folder.path().join("explore.html")).unwrap()
    };
    let page = page_of(source);
    assert!((1..=6).all(|n| page.contains(&format!("shown_{n}"))) && page.contains("fast_math"));
    assert!(!page.contains("private") && !page.contains("fn main"));
    // Of a file that is not Rust, only the lines that are named.
    let page = page_of(&format!("{source} }}"));
    assert!(
        page.contains("shown_2") && !page.contains("shown_3") && !page.contains("private local")
    );
}
