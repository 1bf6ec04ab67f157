//! The example `cavity`, against DOLFINx and NGSolve.

#[path = "../../examples/cavity.rs"]
#[expect(dead_code, reason = "the example's `main` is not called here")]
mod example;

use clap::Parser;

use crate::assembly::assert_close;
use crate::common::devices;

#[test]
fn the_example_prints_the_reference_frequencies_and_writes_its_modes() {
    for device in devices() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut output) = (folder.path().join("cavity.vtu"), Vec::new());
        let options =
            example::Options::parse_from(["cavity", "--order", "1", "--count", "2", "--out", path.to_str().unwrap()]);
        example::solve(&device, &options, &mut output).unwrap();
        let output = String::from_utf8(output).unwrap();
        let line = |name: &str| output.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = ")).unwrap();
        // The references are the values k², and a frequency is c k / 2π.
        for (name, value) in [("megahertz_1", 25.18508694f64), ("megahertz_2", 37.029414)] {
            assert_close(line(name).parse().unwrap(), 299.792458 * value.sqrt() / std::f64::consts::TAU, 1e-7);
        }
        assert!(std::fs::read_to_string(path).unwrap().contains("Name=\"mode_2\""));
    }
}
