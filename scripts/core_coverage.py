#!/usr/bin/env python3
"""Sets what device code has against the stable items of `core`, and prints what is missing.

It also prints what device code has and the fuzzer of Rust source never writes.

The list comes from the toolchain's documentation: `rustup component add rust-docs`.
"""

import re
import subprocess
import sys
from pathlib import Path

LIBRARY = Path(__file__).resolve().parent.parent / "lang" / "src"
FUZZER = LIBRARY.parent.parent / "fuzz" / "source" / "generator"
INTEGERS = ["standard/integer", "standard/character.rs"]
ITERATORS = ["standard/iterator"]
WRAPPERS = ["types/wrappers.rs"]
ARITHMETIC = ["Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr"]
OPERATORS = [*ARITHMETIC, *(f"{name}Assign" for name in ARITHMETIC), "Neg", "Not"]

# Each page of the documentation, with the sources that have the siblings of its methods.
TYPES: dict[str, list[str]] = {
    "core/primitive.u8": INTEGERS,
    "core/primitive.i32": INTEGERS,
    # Only `std` has the maths functions.
    "std/primitive.f32": ["standard/float.rs", "standard/elementary.rs"],
    "core/primitive.bool": ["standard/option.rs"],
    "core/primitive.char": ["standard/character.rs"],
    "core/primitive.array": ["standard/slice/mod.rs"],
    "core/primitive.slice": ["standard/slice"],
    "core/option/enum.Option": ["standard/option.rs"],
    "core/result/enum.Result": ["standard/result.rs"],
    "core/iter/trait.Iterator": ITERATORS,
    "core/iter/trait.DoubleEndedIterator": ITERATORS,
    "core/iter/trait.ExactSizeIterator": ITERATORS,
    "core/iter/struct.Peekable": ITERATORS,
    "core/ops/struct.Range": ["standard/range.rs"],
    "core/ops/struct.RangeInclusive": ["standard/range.rs"],
    "core/cmp/enum.Ordering": ["standard/ordering.rs"],
    "core/cmp/trait.PartialEq": ["standard/compare.rs"],
    "core/cmp/trait.PartialOrd": ["standard/compare.rs"],
    "core/cmp/trait.Ord": ["standard/compare.rs"],
    "core/convert/trait.TryFrom": ["standard/try_convert.rs"],
    "core/convert/trait.TryInto": ["standard/try_convert.rs"],
    "core/num/struct.Wrapping": WRAPPERS,
    "core/num/struct.Saturating": WRAPPERS,
    "core/num/struct.NonZero": WRAPPERS,
    **{f"core/ops/trait.{name}": ["standard/operators.rs"] for name in OPERATORS},
}
MODULES = ["array", "cmp", "convert", "hint", "iter", "mem", "slice"]

# What needs the heap, text, raw pointers or types made of those.
OUT_OF_SCOPE = re.compile(
    r"collect|partition|unzip|from_str_radix|escape_\w+|utf8_chunks"
    r"|as_(mut_)?ptr(_range)?|from_raw_parts\w*|align_to\w*|element_offset"
    r"|as_pin_\w+|assume_init_\w+|write_\w+_of_slice"
)


def is_stable(html: str) -> bool:
    return "stab unstable" not in html and "stab deprecated" not in html


def methods(page: Path) -> set[str]:
    """The stable methods that a page lists as the type's or the trait's own."""
    own = re.split(
        r'id="(?:trait-implementations"|implementors"|foreign-impls"|deref-methods)',
        page.read_text(encoding="utf-8"),
    )[0]
    sections = re.findall(r'<section id="(?:ty)?method\.(\w+)(.*?)class="docblock', own, re.DOTALL)
    return {name for name, header in sections if is_stable(header)}


def functions(folder: Path) -> set[str]:
    pages = [page for page in folder.glob("fn.*.html") if is_stable(page.read_text("utf-8"))]
    return {page.name.split(".")[1] for page in pages}


def read(sources: list[str]) -> str:
    paths = [LIBRARY / source for source in sources]
    files = [file for path in paths for file in [path, *path.glob("*.rs")] if file.is_file()]
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def declared(text: str) -> set[str]:
    """The functions in `text`, and the rows of the tables that its macros turn into functions."""
    rows = re.findall(r"^\w+! \{\n(.*?)^\}", text, re.DOTALL | re.MULTILINE)
    return {*re.findall(r"\bfn (\w+)", text), *re.findall(r"\w+", " ".join(rows))}


def module(name: str) -> str:
    found = re.search(rf"^pub mod {name} \{{.*?(?=^#\[standard\()", read(["standard/functions"]), re.DOTALL | re.MULTILINE)
    return found[0] if found else ""


def main() -> None:
    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    docs = Path(sysroot, "share/doc/rust/html")
    if not docs.is_dir():
        sys.exit(f"there is no {docs}; run `rustup component add rust-docs`")
    owners = {
        page.split(".")[-1]: (methods(docs / f"{page}.html"), declared(read(sources)))
        for page, sources in TYPES.items()
    }
    for name in MODULES:
        owners[f"{name}::"] = (functions(docs / "core" / name), declared(module(name)))
    total = lacking = 0
    fuzzed = {word for file in FUZZER.glob("*.rs") for word in re.findall(r"\w+", file.read_text("utf-8"))}
    for owner, (stable, supported) in owners.items():
        wanted = {name for name in stable if name in supported or not OUT_OF_SCOPE.fullmatch(name)}
        missing = sorted(wanted - supported)
        total, lacking = total + len(wanted), lacking + len(missing)
        if unfuzzed := sorted(name for name in (wanted & supported) - fuzzed if not OUT_OF_SCOPE.fullmatch(name)):
            print(f"the fuzzer lacks, of {owner}: {', '.join(unfuzzed)}")
        if missing:
            print(f"{owner} lacks {len(missing)} of {len(wanted)}: {', '.join(missing)}")
    print(f"device code has {total - lacking} of {total}: {1 - lacking / total:.1%}")


if __name__ == "__main__":
    main()
