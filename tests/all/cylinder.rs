//! The example `cylinder`, with its default settings, against DOLFINx and NGSolve.

#[path = "../../examples/cylinder.rs"]
#[expect(dead_code, reason = "the example's `main` is not called here")]
mod example;

use clap::Parser;

use crate::common::devices;

#[test]
fn the_example_prints_the_reference_values_and_writes_its_fields() {
    for device in devices() {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut output) = (folder.path().join("cylinder.vtu"), Vec::new());
        let options = example::Options::parse_from(["cylinder", "--out", path.to_str().unwrap()]);
        example::solve(&device, &options, &mut output).unwrap();
        let output = String::from_utf8(output).unwrap();
        // These are for quadrature of degree 10. The default degree here is 6.
        for (name, expected) in [("drag", 5.579519543), ("lift", 0.010608951), ("pressure_drop", 0.117518189)] {
            let value = output.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = ")).unwrap();
            assert!((value.parse::<f64>().unwrap() - expected).abs() < 3e-7, "{output}");
        }
        let file = std::fs::read_to_string(path).unwrap();
        assert!(file.contains("Name=\"velocity\"") && file.contains("Name=\"pressure\""));
    }
    assert!(example::Options::try_parse_from(["cylinder", "--reynolds", "0"]).is_err());
}
