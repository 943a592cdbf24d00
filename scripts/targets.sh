# shellcheck shell=bash
# What `check-hosts` and `test-host` share: the standard libraries of other targets.

# Gets the standard library for each target named, and sets `targets` to the options that have Cargo build for them.
# Where rustup cannot add a target, Cargo is to build the library from conda-forge's copy of this compiler's source.
use_targets() {
  local target is_installed=true
  targets=()
  for target in "$@"; do
    targets+=(--target "$target")
    [[ -d $(rustc --print target-libdir --target "$target") ]] || is_installed=false
  done
  library_source=
  if $is_installed || rustup target add "$@" >/dev/null 2>&1; then return; fi

  local version prefix
  version=$(rustc --version | cut -d' ' -f2)
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/trilby/rust-src-$version
  library_source=$prefix/lib/rustlib/src/rust/library
  if [[ ! -f $library_source/Cargo.lock ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "$0: it needs \`rustup target add $*\`, which failed, or else micromamba on the PATH" >&2
      exit 1
    fi
    micromamba create --quiet --yes --no-deps --prefix "$prefix" --override-channels -c conda-forge "rust-src=$version"
  fi
  # Cargo has no other way to be told of a source that is outside the toolchain.
  export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$library_source
  targets+=(-Zbuild-std)
}
