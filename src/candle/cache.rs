//! Compiled kernels on disk. Whatever goes wrong here costs a compilation and nothing else.

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_128;

/// A folder with a file for each entry, which starts with a checksum of its key and its contents.
pub(super) struct Cache(pub Option<PathBuf>);

/// Of all that an entry depends on.
#[derive(Clone, Copy, Serialize, serde::Deserialize)]
pub(super) struct Key(u128);

impl Key {
    pub fn of(description: &str) -> Self {
        Self(xxh3_128(description.as_bytes()))
    }

    fn checksum(self, contents: &[u8]) -> [u8; 16] {
        (self.0 ^ xxh3_128(contents)).to_le_bytes()
    }
}

impl Cache {
    /// What `load` makes of an entry that is whole, or else of a new one from `make`, which replaces it.
    pub fn load_or_make<Entry: Serialize + DeserializeOwned, Loaded, Error>(
        &self,
        key: Key,
        load: impl Fn(&Entry) -> Result<Loaded, Error>,
        make: impl FnOnce() -> Result<Entry, Error>,
    ) -> Result<Loaded, Error> {
        if let Some(Ok(loaded)) = self.get(key).as_ref().map(&load) {
            return Ok(loaded);
        }
        let entry = make()?;
        self.put(key, &entry);
        load(&entry)
    }

    pub fn get<Entry: DeserializeOwned>(&self, key: Key) -> Option<Entry> {
        let bytes = std::fs::read(self.path(key)?).ok()?;
        let (checksum, contents) = bytes.split_first_chunk()?;
        (*checksum == key.checksum(contents)).then(|| postcard::from_bytes(contents).ok())?
    }

    /// The file appears whole, so processes can share the folder.
    pub fn put(&self, key: Key, entry: &impl Serialize) -> Option<()> {
        let (folder, contents) = (self.0.as_ref()?, postcard::to_stdvec(entry).ok()?);
        std::fs::create_dir_all(folder).ok()?;
        let mut file = NamedTempFile::new_in(folder).ok()?;
        file.write_all(&[&key.checksum(&contents)[..], &contents].concat()).ok()?;
        file.persist(self.path(key)?).ok().map(drop)
    }

    fn path(&self, key: Key) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join(format!("{:032x}", key.0)))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Whether the entry had to be made. Only the right one loads.
    fn is_made(cache: &Cache, key: &str) -> bool {
        let (right, is_made) = (format!("the code of {key}"), Cell::new(false));
        let load = |entry: &String| if *entry == right { Ok(()) } else { Err(()) };
        let make = || {
            is_made.set(true);
            Ok(right.clone())
        };
        assert_eq!(cache.load_or_make(Key::of(key), load, make), Ok(()));
        is_made.get()
    }

    #[test]
    fn an_entry_is_made_once_for_each_key() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Cache(Some(folder.path().join("not yet there")));
        assert_eq!(
            ["a", "b", "a", "b"].map(|key| is_made(&open(), key)),
            [true, true, false, false]
        );
    }

    #[test]
    fn a_damaged_file_is_rebuilt() {
        let folder = tempfile::tempdir().unwrap();
        let (cache, key) = (Cache(Some(folder.path().into())), Key::of("a"));
        assert!(is_made(&cache, "a"));
        let path = cache.path(key).unwrap();
        let whole = std::fs::read(&path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&whole[..at], &flipped] {
                std::fs::write(&path, damaged).unwrap();
                assert_eq!(cache.get::<String>(key), None, "byte {at}");
                assert_eq!(
                    [is_made(&cache, "a"), is_made(&cache, "a")],
                    [true, false],
                    "byte {at}"
                );
            }
        }
    }

    #[test]
    fn a_foreign_entry_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(Some(folder.path().into()));
        cache.put(Key::of("a"), &"code for another driver");
        cache.put(Key::of("b"), &u64::MAX);
        assert_eq!(
            ["a", "b", "a", "b"].map(|key| is_made(&cache, key)),
            [true, true, false, false]
        );
    }

    #[test]
    fn without_a_folder_to_write_to_each_entry_is_made() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for cache in [Cache(Some(file.path().join("below a file"))), Cache(None)] {
            assert!(is_made(&cache, "a") && is_made(&cache, "a"));
        }
    }
}
