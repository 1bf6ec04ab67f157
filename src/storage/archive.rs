//! Named arrays and facts in a safetensors file, with a version and a checksum. The book states the format.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use sha2::{Digest, Sha256};

use super::write_whole;
use crate::error::{Error, Result, bail, error};

/// The version that is written, and the newest that is read.
const VERSION: u64 = 1;

/// The one key of the file's metadata. Several would be written in an order that changes from run to run.
const KEY: &str = "gusset";

/// What a file holds.
#[derive(Default)]
pub(crate) struct Archive {
    facts: BTreeMap<String, String>,
    /// Little-endian `f64`.
    arrays: BTreeMap<String, Vec<u8>>,
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn damaged(why: impl Display) -> Error {
    error!(Parse, "the file is damaged or cut short ({why}); use another copy, or an earlier file")
}

impl Archive {
    /// States a fact, whose text has one line.
    pub(crate) fn state(&mut self, name: &str, value: impl Display) {
        self.facts.insert(name.into(), value.to_string());
    }

    pub(crate) fn fact<T: FromStr>(&self, name: &str) -> Result<T> {
        let value = self.facts.get(name).and_then(|text| text.parse().ok());
        value.ok_or_else(|| damaged(format_args!("it has no valid {name:?}")))
    }

    pub(crate) fn insert(&mut self, name: &str, values: impl Iterator<Item = f64>) {
        self.arrays.insert(name.into(), values.flat_map(f64::to_le_bytes).collect());
    }

    /// The array with this name, if there is one. It must have `len` values, all finite.
    pub(crate) fn take(&mut self, name: &str, len: usize) -> Result<Option<Vec<f64>>> {
        let Some(bytes) = self.arrays.remove(name) else { return Ok(None) };
        let values = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(f64::from_le_bytes));
        if values.len() != len || !values.iter().all(|value| value.is_finite()) {
            return Err(damaged(format_args!("{name:?} does not hold {len} finite numbers")));
        }
        Ok(Some(values))
    }

    /// The error for an array that should be there.
    pub(crate) fn lacks(name: &str) -> Error {
        damaged(format_args!("it has no array {name:?}"))
    }

    /// The metadata, whose first line is the version and whose last is the checksum.
    fn text(&self) -> String {
        let facts = String::from_iter(self.facts.iter().map(|(name, value)| format!("{name} = {value}\n")));
        let text = format!("version = {VERSION}\n{facts}");
        let mut hash = Sha256::new_with_prefix(&text);
        for (name, bytes) in &self.arrays {
            hash.update(format!("{name} {}\n", bytes.len() / 8));
            hash.update(bytes);
        }
        format!("{text}checksum = {}\n", hexadecimal(&hash.finalize()))
    }

    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        let views = self.arrays.iter().map(|(name, bytes)| {
            (name.as_str(), TensorView::new(Dtype::F64, vec![bytes.len() / 8], bytes).expect("it holds whole numbers"))
        });
        let bytes = safetensors::serialize(views, Some(HashMap::from([(KEY.into(), self.text())])))
            .map_err(|cause| Error::io("write", path, cause))?;
        write_whole(path, |file| file.write_all(&bytes))
    }

    /// Reads a file, checks it, and lets `interpret` take it apart. Any error names the file.
    pub(crate) fn read<T>(path: &Path, interpret: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let archive = Self::parse(&std::fs::read(path).map_err(|cause| Error::io("read", path, cause))?);
        archive.and_then(|mut archive| interpret(&mut archive)).map_err(|cause| cause.within(path.display()))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.get(8).is_some_and(|&first| first != b'{') {
            bail!(Parse, "the file is not in the safetensors format, or is damaged; give one that `save` wrote");
        }
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let Some(text) = header.metadata().as_ref().and_then(|metadata| metadata.get(KEY)) else {
            bail!(Parse, "Gusset did not write this safetensors file, or it is damaged; give one that `save` wrote");
        };
        let facts = text.lines().filter_map(|line| line.split_once(" = "));
        let mut archive = Self::default();
        facts.for_each(|(name, value)| archive.state(name, value));
        let version: u64 = archive.fact("version")?;
        if version > VERSION {
            bail!(
                Unsupported,
                "the file has format version {version}, and this Gusset reads up to {VERSION}; use a newer Gusset"
            );
        }
        archive.facts.retain(|name, _| name != "version" && name != "checksum");
        for (name, tensor) in SafeTensors::deserialize(bytes).map_err(damaged)?.iter() {
            if tensor.dtype() != Dtype::F64 || tensor.shape().len() != 1 {
                return Err(damaged(format_args!("{name:?} is not a vector of f64")));
            }
            archive.arrays.insert(name.into(), tensor.data().to_vec());
        }
        if archive.text() != *text {
            return Err(damaged("its checksum does not match"));
        }
        Ok(archive)
    }
}
