//! Compiled kernels on disk.
//!
//! A file is named by the SHA-256 of its recipe, and holds the SHA-256 of that name and the image, then the image. It
//! appears by a rename, so processes may share the folder. Whatever is wrong with it costs one compile.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::storage::{hexadecimal, write_whole};

/// `GUSSET_CACHE_DIR`, or `gusset` in the user's cache folder.
pub(super) fn folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("GUSSET_CACHE_DIR").filter(|folder| !folder.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("gusset")))
}

/// The image for `recipe`: from `folder` if it is there and sound, or else from `compile`.
pub(super) fn fetch(folder: Option<&Path>, recipe: &str, compile: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let Some(folder) = folder else { return compile() };
    let name = hexadecimal(&Sha256::digest(recipe));
    let checksum = |image: &[u8]| Sha256::new().chain_update(&name).chain_update(image).finalize();
    let path = folder.join(&name).with_extension("kernel");
    if let Ok(stored) = std::fs::read(&path)
        && let Some((sum, image)) = stored.split_at_checked(Sha256::output_size())
        && sum == checksum(image).as_slice()
    {
        return Ok(image.to_vec());
    }
    let image = compile()?;
    // If the folder cannot be made, the write says so.
    let _ = std::fs::create_dir_all(folder);
    if let Err(cause) =
        write_whole(&path, |file| file.write_all(&checksum(&image)).and_then(|()| file.write_all(&image)))
    {
        tracing::warn!("a kernel was not cached: {cause}");
    }
    Ok(image)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::fs;

    use super::*;

    /// Whether fetching `recipe` had to compile. The image is the recipe itself.
    fn compiles(folder: &Path, recipe: &str) -> bool {
        let compiled = Cell::new(false);
        let image = fetch(Some(folder), recipe, || {
            compiled.set(true);
            Ok(recipe.as_bytes().to_vec())
        });
        assert_eq!(image.unwrap(), recipe.as_bytes());
        compiled.get()
    }

    #[test]
    fn damage_costs_one_compile() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path().join("not yet made");
        assert!(compiles(&folder, "kernel") && !compiles(&folder, "kernel"));
        let file = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        let sound = fs::read(&file).unwrap();
        let mut flipped = sound.clone();
        *flipped.last_mut().unwrap() ^= 1;
        for damaged in [&[][..], &sound[..10], &sound[..sound.len() - 1], &flipped] {
            fs::write(&file, damaged).unwrap();
            assert!(compiles(&folder, "kernel") && !compiles(&folder, "kernel"));
        }
        assert!(compiles(&folder, "another"));
    }

    #[test]
    fn an_unwritable_folder_costs_a_compile_each_time() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let folder = file.path().join("under a file");
        assert!(compiles(&folder, "kernel") && compiles(&folder, "kernel"));
    }

    #[test]
    fn racing_writers_leave_one_sound_file() {
        let folder = tempfile::tempdir().unwrap();
        let recipe = "kernel".repeat(20_000);
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| compiles(folder.path(), &recipe)))));
        assert!(!compiles(folder.path(), &recipe));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
