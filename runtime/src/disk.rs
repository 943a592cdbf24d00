//! A cache of compiled code on disk, which any number of processes share without locks.
//!
//! An entry is written under another name and then renamed, and begins with a checksum of its key
//! and contents. So whatever a crash or a full disk leaves is a miss. No failure is an error.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::environment::{self, Folder};
use twox_hash::XxHash3_128;

const VARIABLE: &str = "TRILBY_CACHE_DIR";
const MAX_BYTES: u64 = 256 << 20;
/// Entries are spread over this many folders, each with its share of the size, so that making room
/// reads only one.
const FOLDERS: u64 = 16;
/// Only files whose names end so are ever removed.
const SUFFIX: &str = ".trilby-code";

/// A folder of compiled code. The entries that were used longest ago make room for new ones.
#[derive(Clone, Debug)]
pub struct DiskCache {
    root: PathBuf,
    max_bytes: u64,
}

impl DiskCache {
    /// The cache that `TRILBY_CACHE_DIR` names, or else the user's. There is none if that is off, or
    /// is no folder's name.
    pub fn from_env() -> Option<Self> {
        Self::try_from_env().ok()?
    }

    /// As [`Self::from_env`], with an error for what is no folder's name.
    pub fn try_from_env() -> crate::Result<Option<Self>> {
        let variable =
            |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let users = || {
            let in_home = |folder| env::home_dir().map(|home| home.join(folder));
            let usual = match env::consts::OS {
                "windows" => variable("LOCALAPPDATA"),
                "macos" => in_home("Library/Caches"),
                _ => in_home(".cache"),
            };
            let mut all = variable("XDG_CACHE_HOME").into_iter().chain(usual);
            Some(all.find(|folder| folder.is_absolute())?.join("trilby"))
        };
        let root = match environment::folder(VARIABLE)? {
            Folder::Unset | Folder::Switch(true) => users(),
            Folder::Switch(false) => None,
            Folder::At(root) => Some(root),
        };
        Ok(root.and_then(|root| std::path::absolute(root).ok()).map(Self::new))
    }

    /// A cache in `root`, which is made when there is something to keep.
    pub fn new(root: PathBuf) -> Self {
        Self { root, max_bytes: MAX_BYTES }
    }

    /// The text that is kept for `key`, or else what `make` gives, which is then kept.
    pub fn get<E>(
        &self,
        key: &[&str],
        make: impl FnOnce() -> Result<String, E>,
    ) -> Result<String, E> {
        let bytes = self.get_bytes(key, || make().map(String::into_bytes))?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// As [`get`](Self::get), for any bytes.
    pub fn get_bytes<E>(
        &self,
        key: &[&str],
        make: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        let parts = key.iter().flat_map(|part| hash(part.as_bytes()).to_le_bytes());
        let key = hash(&parts.collect::<Vec<_>>());
        let folder = self.folder(key as u64 % FOLDERS);
        let path = folder.join(format!("{key:032x}{SUFFIX}"));
        let kept = read(&path, key);
        tracing::debug!(hit = kept.is_some(), path = %path.display(), "disk cache");
        if let Some(contents) = kept {
            return Ok(contents);
        }
        let contents = make()?;
        if let Err(error) = self.write(&folder, &path, key, &contents) {
            tracing::warn!(%error, folder = %folder.display(), "cannot keep compiled code");
        }
        Ok(contents)
    }

    /// Its folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The most bytes that it keeps.
    pub fn capacity(&self) -> u64 {
        self.max_bytes
    }

    /// The size and the path of each entry. Other files in its folder are left out.
    pub fn entries(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let mut all = Vec::new();
        for folder in (0..FOLDERS).map(|number| self.folder(number)) {
            if folder.try_exists()? {
                all.extend(files(&folder)?.into_iter().map(|(_, len, path)| (len, path)));
            }
        }
        Ok(all)
    }

    fn folder(&self, number: u64) -> PathBuf {
        self.root.join(format!("{number:x}"))
    }

    fn write(&self, folder: &Path, path: &Path, key: u128, contents: &[u8]) -> io::Result<()> {
        let entry = [&checksum(key, contents), contents].concat();
        let room = self.max_bytes / FOLDERS;
        if entry.len() as u64 > room {
            return Ok(());
        }
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(folder)?;
        file.write_all(&entry)?;
        file.persist(path)?;
        shrink(folder, room)
    }
}

fn read(path: &Path, key: u128) -> Option<Vec<u8>> {
    let entry = fs::read(path).ok()?;
    let (_, contents) =
        entry.split_first_chunk().filter(|(sum, rest)| **sum == checksum(key, rest))?;
    // A cache that cannot be written still serves.
    _ = File::options()
        .write(true)
        .open(path)
        .and_then(|file| file.set_modified(SystemTime::now()));
    Some(contents.into())
}

/// The entries in `folder` and those that a killed process left half written, each with its last use
/// and its size.
fn files(folder: &Path) -> io::Result<Vec<(SystemTime, u64, PathBuf)>> {
    let describe = |file: fs::DirEntry| {
        let metadata = file.metadata().ok()?;
        let is_ours = file.file_name().to_str()?.ends_with(SUFFIX);
        is_ours.then_some((metadata.modified().ok()?, metadata.len(), file.path()))
    };
    Ok(fs::read_dir(folder)?.flatten().filter_map(describe).collect())
}

/// Removes the oldest files beyond `room`.
fn shrink(folder: &Path, room: u64) -> io::Result<()> {
    let mut files = files(folder)?;
    files.sort();
    let mut total = 0;
    for (_, len, path) in files.into_iter().rev() {
        total += len;
        if total > room {
            // Another process may have been first.
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

fn checksum(key: u128, contents: &[u8]) -> [u8; 16] {
    (hash(contents) ^ key).to_le_bytes()
}

fn hash(bytes: &[u8]) -> u128 {
    XxHash3_128::oneshot(bytes)
}

#[cfg(test)]
mod tests {
    use std::{convert::Infallible, thread, time::Duration};

    use super::*;

    fn get(cache: &DiskCache, key: &[&str], fresh: &str) -> String {
        cache.get(key, || Ok::<_, Infallible>(fresh.into())).unwrap()
    }

    fn files(cache: &DiskCache) -> Vec<PathBuf> {
        let inside = |folder: &Path| fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
        inside(&cache.root).flat_map(|folder| inside(&folder)).collect()
    }

    #[test]
    fn a_key_finds_its_own_entry_and_failures_are_not_kept() {
        let root = tempfile::tempdir().unwrap();
        let cache = DiskCache::new(root.path().join("not yet made"));
        assert_eq!(cache.get(&["ab", "c"], || Err("failed")), Err("failed"));
        assert_eq!(get(&cache, &["ab", "c"], "one"), "one");
        assert_eq!(get(&cache, &["a", "bc"], "two"), "two");
        assert_eq!(get(&cache, &["ab", "c"], "three"), "one");
    }

    #[test]
    fn a_damaged_entry_is_a_miss_and_is_replaced() {
        let root = tempfile::tempdir().unwrap();
        let cache = DiskCache::new(root.path().into());
        get(&cache, &["key"], "code");
        let path = files(&cache).remove(0);
        let whole = fs::read(&path).unwrap();
        let cut = (0..whole.len()).map(|len| whole[..len].to_vec());
        let flipped = (0..whole.len()).map(|at| {
            let mut bytes = whole.clone();
            bytes[at] ^= 1;
            bytes
        });
        let anothers = [&checksum(7, b"code")[..], b"code"].concat();
        for damaged in cut.chain(flipped).chain([anothers]) {
            fs::write(&path, damaged).unwrap();
            assert_eq!(get(&cache, &["key"], "again"), "again");
            assert_eq!(get(&cache, &["key"], "unused"), "again");
        }
    }

    #[test]
    fn a_folder_that_cannot_be_made_costs_only_time() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = DiskCache::new(file.path().into());
        assert_eq!([get(&cache, &["key"], "one"), get(&cache, &["key"], "two")], ["one", "two"]);
    }

    #[test]
    fn room_is_made_from_what_was_used_longest_ago() {
        let root = tempfile::tempdir().unwrap();
        let names = ["hit.trilby-code", ".tmp.trilby-code", "newer.trilby-code", "the user's"];
        let paths = names.map(|name| root.path().join(name));
        for (age, path) in (1..).zip(&paths) {
            fs::write(path, [&checksum(1, b"code")[..], b"code"].concat()).unwrap();
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(age);
            File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
        }
        assert_eq!(read(&paths[0], 1).unwrap(), b"code");
        shrink(root.path(), 40).unwrap();
        assert_eq!(paths.map(|path| path.exists()), [true, false, true, true]);
    }

    #[test]
    fn concurrent_users_get_whole_entries_within_the_limit() {
        let root = tempfile::tempdir().unwrap();
        let cache = DiskCache { root: root.path().into(), max_bytes: FOLDERS * 4000 };
        let user = || {
            for key in (0..300).map(|key| format!("{:03}", key % 150)) {
                assert_eq!(get(&cache, &[&key], &key.repeat(400)), key.repeat(400));
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(user)));
        get(&cache, &["too large"], &"x".repeat(4000));
        let total: u64 = files(&cache).iter().map(|path| path.metadata().unwrap().len()).sum();
        assert!((1..=cache.max_bytes).contains(&total), "{total}");
    }
}
