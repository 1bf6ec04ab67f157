//! The tutorials' programs.

#[path = "../../../examples/reduced_block.rs"]
#[expect(dead_code, reason = "the example's `main` is not called here")]
mod block;
#[path = "../../../examples/reduced_heat.rs"]
#[expect(dead_code, reason = "the example's `main` is not called here")]
mod heat;
#[path = "../../../examples/reduced_rubber.rs"]
#[expect(dead_code, reason = "the example's `main` is not called here")]
mod rubber;

use clap::Parser;
use gusset::Device;

use crate::common::devices;

type Solve<T> = fn(&Device, &T, &mut Vec<u8>) -> Result<(), Box<dyn std::error::Error>>;

/// The first number of each of the named lines.
fn run<T: Parser, const N: usize>(device: &Device, solve: Solve<T>, arguments: &[&str], names: [&str; N]) -> [f64; N] {
    let (folder, mut output) = (tempfile::tempdir().unwrap(), Vec::new());
    solve(
        device,
        &T::parse_from([&["example", "--out", folder.path().to_str().unwrap()], arguments].concat()),
        &mut output,
    )
    .unwrap();
    let output = String::from_utf8(output).unwrap();
    let line = |name: &str| output.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = ")).unwrap();
    names.map(|name| line(name).split(' ').next().unwrap().parse().unwrap())
}

#[test]
fn the_block_lies_within_its_bound() {
    for device in devices() {
        let names = ["mean", "mean_bound", "full_mean", "bound_over_error"];
        let [mean, bound, exact, ratio] = run(&device, block::solve, &["--samples", "30", "--modes", "24"], names);
        assert!((mean - exact).abs() < bound.min(1e-2 * exact) && ratio >= 1.0);
    }
}

#[test]
fn the_brackets_corner_follows_the_full_problem() {
    for device in devices() {
        let [bound, peak, miss] =
            run(&device, heat::solve, &["--tolerance", "0.05"], ["bound", "peak", "largest_miss"]);
        assert!(bound <= 0.05 && miss < 0.01 * peak);
    }
}

#[test]
fn the_mount_bulges_as_the_full_problem_does() {
    for device in devices() {
        let [bulge, exact, error] =
            run(&device, rubber::solve, &["--cells", "4"], ["bulge", "full_bulge", "largest_error"]);
        assert!((bulge / exact - 1.0).abs() < 0.01 && error < 0.01);
    }
}
