//! Compiled kernels on disk. Whatever goes wrong here costs a compilation and nothing else.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Processes can share its folder. Each entry is stored once under its checksum, however many keys it has.
pub(super) struct Cache(pub Option<PathBuf>);

impl Cache {
    /// An entry that is whole and that `load` accepts, or else a new one from `make`, which replaces it.
    pub fn get_or_make<Entry: Serialize + DeserializeOwned, Loaded, Error>(
        &self,
        key: &str,
        load: impl Fn(&Entry) -> Result<Loaded, Error>,
        make: impl FnOnce() -> Result<Entry, Error>,
    ) -> Result<(Entry, Loaded), Error> {
        if let Some(entry) = self.get(key)
            && let Ok(loaded) = load(&entry)
        {
            return Ok((entry, loaded));
        }
        let entry = make()?;
        let loaded = load(&entry)?;
        self.put(key, &entry);
        Ok((entry, loaded))
    }

    pub fn get<Entry: DeserializeOwned>(&self, key: &str) -> Option<Entry> {
        postcard::from_bytes(&cacache::read_sync(self.0.as_ref()?, key).ok()?).ok()
    }

    pub fn put(&self, key: &str, entry: &impl Serialize) {
        if let (Some(folder), Ok(bytes)) = (&self.0, postcard::to_stdvec(entry)) {
            cacache::write_sync(folder, key, bytes).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::path::Path;

    use super::*;

    /// Whether the entry had to be made. Only the right one loads.
    fn is_made(cache: &Cache, key: &str) -> bool {
        let (right, is_made) = (format!("the code of {key}"), Cell::new(false));
        let load = |entry: &String| if *entry == right { Ok(()) } else { Err(()) };
        let make = || {
            is_made.set(true);
            Ok(right.clone())
        };
        assert_eq!(cache.get_or_make(key, load, make), Ok((right.clone(), ())));
        is_made.get()
    }

    fn files(path: &Path) -> Vec<PathBuf> {
        match path.read_dir() {
            Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
            Err(_) => vec![path.into()],
        }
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
        let damages: [fn(&mut Vec<u8>); 3] =
            [Vec::clear, |bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes[9] ^= 1];
        // An entry has an index and its contents.
        for (damage, file) in damages.into_iter().flat_map(|damage| [(damage, 0), (damage, 1)]) {
            let folder = tempfile::tempdir().unwrap();
            let cache = Cache(Some(folder.path().into()));
            assert!(is_made(&cache, "a"));
            let path = &files(folder.path())[file];
            let mut bytes = std::fs::read(path).unwrap();
            damage(&mut bytes);
            std::fs::write(path, bytes).unwrap();
            assert_eq!([is_made(&cache, "a"), is_made(&cache, "a")], [true, false], "{path:?}");
        }
    }

    #[test]
    fn a_foreign_entry_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(Some(folder.path().into()));
        cache.put("a", &"code for another driver");
        cache.put("b", &u64::MAX);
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
