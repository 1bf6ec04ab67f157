//! Timing, and the lines that the suite prints.

use std::fmt::Display;
use std::time::Instant;

use crate::Result;

/// Prints figures under a common start of their keys.
#[derive(Clone)]
pub struct Report {
    prefix: String,
}

impl Report {
    /// Every key of a shrunken run starts with `shrunk`, so that none is taken for a target's.
    pub fn new(shrunk: bool) -> Self {
        Self { prefix: if shrunk { "shrunk." } else { "" }.to_owned() }
    }

    pub fn under(&self, part: impl Display) -> Self {
        Self { prefix: format!("{}{part}.", self.prefix) }
    }

    /// A `key value` line. Standard output is flushed at the end of each line.
    pub fn exact(&self, key: &str, value: impl Display) {
        println!("{}{key} {value}", self.prefix);
    }

    /// A measured value, to at least four significant digits.
    pub fn figure(&self, key: &str, value: f64) {
        let decimals = (3.0 - value.log10().floor()).clamp(0.0, 12.0) as usize;
        self.exact(key, format_args!("{value:.decimals$}"));
    }

    /// `NAME_ms`, and beside it `NAME_floor_ms`: the time to move `bytes` at the copy bandwidth, in bytes a second.
    pub fn time(&self, name: &str, ms: f64, bytes: usize, bandwidth: f64) {
        self.figure(&format!("{name}_ms"), ms);
        self.figure(&format!("{name}_floor_ms"), 1e3 * bytes as f64 / bandwidth);
    }

    /// A remark, on a line that starts with `#`.
    pub fn note(&self, text: impl Display) {
        println!("# {}: {text}", self.prefix.trim_end_matches('.'));
    }
}

/// The middle one of some values, or the upper of the middle two.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Takes medians, of a fixed number of samples or of as many as fit in a short time.
#[derive(Clone, Copy)]
pub struct Timer {
    pub samples: Option<usize>,
}

impl Timer {
    /// The median time of `step` in milliseconds, after warm-up, and its last result.
    ///
    /// `wait` synchronises the device. Each result is dropped before the next sample starts.
    pub fn median<T>(self, wait: impl Fn() -> Result<()>, mut step: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
        let mut sample = || -> Result<(f64, T)> {
            wait()?;
            let start = Instant::now();
            let result = step()?;
            wait()?;
            Ok((1e3 * start.elapsed().as_secs_f64(), result))
        };
        // The first run loads kernels, and the next ones bring an idle GPU's clocks up.
        sample()?;
        let start = Instant::now();
        while self.samples.is_none() && start.elapsed().as_millis() < 50 {
            sample()?;
        }
        let (start, mut times) = (Instant::now(), Vec::new());
        loop {
            let (ms, result) = sample()?;
            times.push(ms);
            let enough = if start.elapsed().as_millis() < 300 { 51 } else { 5 };
            if times.len() >= self.samples.unwrap_or(enough) {
                return Ok((median(times), result));
            }
        }
    }
}
