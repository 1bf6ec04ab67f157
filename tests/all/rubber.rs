//! The example `rubber`, on a coarse mesh, against scikit-fem.

#[path = "../../examples/rubber.rs"]
#[expect(dead_code, reason = "the example's `main` is not called here")]
mod example;

use clap::Parser;

use crate::assembly::assert_close;
use crate::common::devices;

#[test]
fn the_example_prints_the_torque_and_the_force_of_another_code() {
    for device in devices() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut output) = (folder.path().join("rubber.vtu"), Vec::new());
        let arguments = ["rubber", "--cells", "2", "--degrees", "30", "--steps", "2", "--out", path.to_str().unwrap()];
        example::solve(&device, &example::Options::parse_from(arguments), &mut output).unwrap();
        let output = String::from_utf8(output).unwrap();
        // From scikit-fem 12.0.2, with 4 × 4 × 4 Gauss points and stresses by complex steps in the energy.
        let row = Vec::from_iter(output.lines().nth(2).unwrap().split_whitespace().map(|word| word.parse().unwrap()));
        assert_eq!(row[0], 30.0);
        assert_close(row[1], 19.0662705, 1e-7);
        assert_close(row[2], -0.0893297, 1e-5);
        assert!(std::fs::read_to_string(path).unwrap().contains("Name=\"von_mises\""));
    }
}
