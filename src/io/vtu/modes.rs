//! The modes of a reduced basis as fields of one file.

use std::path::Path;

use super::Vtu;
use crate::error::{Result, bail};
use crate::rom::Basis;

impl Basis {
    /// Writes the first modes, or all if there are fewer, as the fields `mode_0`, `mode_1` and so on.
    pub fn write_vtu(&self, count: usize, path: impl AsRef<Path>) -> Result<()> {
        let modes = (0..count.min(self.len())).map(|index| self.mode(index)).collect::<Result<Vec<_>>>()?;
        let Some(first) = modes.first() else { bail!(Argument, "there is no mode to write") };
        let named = modes.iter().enumerate();
        named
            .fold(Vtu::new(first.space().mesh()), |file, (index, mode)| file.field(format!("mode_{index}"), mode))
            .write(path)
    }
}
