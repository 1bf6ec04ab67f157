//! The example `modes`, against DOLFINx and NGSolve.

#[path = "../../examples/modes.rs"]
#[expect(dead_code, reason = "the example's `main` is not called here")]
mod example;

use clap::Parser;

use crate::assembly::assert_close;
use crate::common::devices;

#[test]
fn the_example_prints_the_reference_frequencies_and_writes_its_modes() {
    for device in devices() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut output) = (folder.path().join("modes.vtu"), Vec::new());
        let options = example::Options::parse_from(["modes", "--count", "2", "--out", path.to_str().unwrap()]);
        example::solve(&device, &options, &mut output).unwrap();
        let output = String::from_utf8(output).unwrap();
        let value = |name: &str| output.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = ")).unwrap();
        assert_eq!((value("method"), value("preconditioner")), ("LOBPCG", "multigrid"));
        // These are for quadrature of degree 10. The default degree here is 6.
        assert_close(value("frequency_1").parse().unwrap(), 869.2030859, 2e-7);
        assert_close(value("frequency_2").parse().unwrap(), 1307.19001, 2e-7);
        assert!(std::fs::read_to_string(path).unwrap().contains("Name=\"mode_2\""));
    }
}
