//! The problems of the `verify` example, on every device.

#[path = "../../examples/verify/problems/mod.rs"]
mod problems;

use crate::common::devices;

fn check(name: &str) {
    let references = Vec::from_iter(problems::references().into_iter().filter(|run| run.problem == name));
    assert!(!references.is_empty());
    for device in devices() {
        for reference in &references {
            let misses = reference.misses(&reference.run(&device).unwrap());
            assert!(misses.is_empty(), "on {device}: {misses:#?}");
        }
    }
}

macro_rules! problems {
    ($($name:ident),+) => {
        $(#[test]
        fn $name() {
            check(stringify!($name));
        })+

        #[test]
        fn every_problem_has_a_test() {
            assert_eq!(problems::PROBLEMS.map(|(name, _)| name), [$(stringify!($name)),+]);
        }
    };
}
problems!(le1, le10, t4, t3, t3_3d, cook, cook_neohooke, dfg, bracket, fv32, lshape, cavity, thermalblock);

#[test]
fn a_wrong_or_missing_quantity_is_a_miss() {
    let reference = problems::references().into_iter().find(|run| run.problem == "cook").unwrap();
    let mut run = problems::Run { unknowns: 2178, quantities: reference.expected.quantities.clone() };
    assert!(reference.misses(&run).is_empty());
    run.quantities["compliance"] = (run.quantities["compliance"].as_f64().unwrap() * (1.0 + 2e-8)).into();
    run.quantities["uy_mid"] = f64::NAN.into();
    run.quantities["u_corner"].as_array_mut().unwrap().pop();
    run.unknowns += 1;
    assert_eq!(reference.misses(&run).len(), 4);
}
