//! Set-ups that are kept, guesses and callbacks.

use std::ops::ControlFlow;
use std::sync::mpsc;

use super::*;

#[test]
fn a_set_up_serves_many_loads_and_takes_new_values_or_another_matrix() {
    for device in test_devices() {
        let (matrix, longer) = (chain(&device, &[1.0; 12], 0.0), chain(&device, &[1.0; 13], 0.0));
        let stiffer = matrix.with_values(chain(&device, &[4.0; 12], 0.0).values().to_host().unwrap().into()).unwrap();
        for solver in ALL.map(tight).into_iter().chain([Solver::new().method(Method::Cg)]) {
            let mut setup = Setup::default();
            for (matrix, stiffness) in [(&matrix, 1.0), (&stiffer, 4.0), (&longer, 1.0)] {
                let mut prepared = solver.refresh(matrix, setup).unwrap();
                for pulled in [11, 4] {
                    let b = Vec::from_iter((0..matrix.rows()).map(|i| f64::from(i == pulled)));
                    let x = prepared.solve(&Vector::from_slice(&device, &b).unwrap()).unwrap().to_vec().unwrap();
                    assert_near(
                        &x,
                        &Vec::from_iter((0..b.len()).map(|i| (1 + i.min(pulled)) as f64 / stiffness)),
                        1e-7,
                    );
                    assert_eq!(prepared.report().seconds(Stage::Setup) > 0.0, pulled == 11);
                }
                setup = prepared.into_setup();
            }
        }
    }
}

#[test]
fn only_what_a_change_outdates_is_set_up_again() {
    type Promise = fn(&mut Setup);
    for (device, direct) in test_devices().iter().flat_map(|device| [(device, false), (device, true)]) {
        let (matrix, b) = (chain(device, &[1.0; 900], 0.01), Vector::from_slice(device, &[1.0; 900]).unwrap());
        let solver = if direct { Solver::new().direct() } else { Solver::new().method(Method::Cg) };
        let (mut setup, mut first) = (Setup::default(), None);
        for (promise, [values, hierarchies]) in [
            (Setup::expect_new_values as Promise, [1, 1]),
            (Setup::expect_same_values, [0, 0]),
            (Setup::keep_hierarchy, [1, 0]),
            (Setup::expect_same_values, [0, 0]),
            (Setup::expect_new_values, [1, 1]),
        ] {
            promise(&mut setup);
            let mut prepared = solver.refresh(&matrix, setup).unwrap();
            let x = prepared.solve(&b).unwrap().to_vec().unwrap();
            assert_near(&x, first.get_or_insert(x.clone()), 1e-7);
            let (hierarchies, factors) = if direct { (0, values) } else { (hierarchies, 0) };
            let expected = report::Built { diagonals: values, layouts: values, hierarchies, factors };
            assert_eq!((prepared.report().built, prepared.report().hierarchy().is_none()), (expected, direct));
            setup = prepared.into_setup();
        }
    }
}

#[test]
fn a_new_set_up_takes_the_course_of_an_earlier_one() {
    for device in test_devices() {
        // The diagonal is positive and the matrix indefinite, so Cholesky is tried and fails.
        let matrix =
            Matrix::from_csr(&device, (2, 2), vec![0, 2, 4], vec![0, 1, 0, 1], vec![1.0, 2.0, 2.0, 1.0]).unwrap();
        let (solver, mut course) = (Solver::new().direct(), String::new());
        for first_words in ["Cholesky", "LDLT came first"] {
            let mut setup = Setup::default();
            setup.restart(&course, true);
            let prepared = solver.refresh(&matrix, setup).unwrap();
            let attempts = prepared.report().attempts();
            assert!(attempts.len() == 1 && attempts[0].starts_with(first_words), "{attempts:?}");
            course = prepared.into_setup().course();
        }
    }
}

#[test]
fn the_method_that_succeeded_comes_first_after_a_refresh() {
    for device in test_devices() {
        let matrix = chain(&device, &[1.0; 30], -0.5);
        let first = Solver::new().prepare(&matrix).unwrap();
        assert!(first.report().attempts()[0].starts_with("Cholesky"));
        let again = Solver::new().refresh(&matrix, first.into_setup()).unwrap();
        assert_eq!(again.report().attempts(), ["LDLT came first, since it served the last matrix"]);
    }
}

#[test]
fn the_bare_preconditioner_is_the_inverse_of_the_diagonal_or_of_the_matrix() {
    for device in test_devices() {
        let matrix = dense(&device, &DMatrix::from_row_slice(2, 2, &[2.0, 1.0, 1.0, 4.0]), 2);
        let [r, mut z] = [(); 2].map(|()| Vector::from_slice(&device, &[3.0, 5.0]).unwrap());
        for (solver, expected) in [
            (Solver::new().preconditioner(Preconditioner::None), [3.0, 5.0]),
            (Solver::new().preconditioner(Preconditioner::Jacobi), [1.5, 1.25]),
            (Solver::new().preconditioner(Preconditioner::BlockJacobi), [1.0; 2]),
            (Solver::new().preconditioner(Preconditioner::Multigrid), [1.0; 2]),
            (Solver::new().direct(), [1.0; 2]),
        ] {
            solver.prepare(&matrix).unwrap().precondition(&r, &mut z).unwrap();
            assert_near(&z.to_vec().unwrap(), &expected, 1e-10);
        }
    }
}

#[test]
fn a_good_guess_saves_iterations_and_a_wild_one_does_no_harm() {
    for device in test_devices() {
        let matrix = chain(&device, &[1e50; 40], 1e50);
        let exact = Vec::from_iter((0..40).map(|i| f64::from(i).sin()));
        let times =
            |factor: f64| Vector::from_slice(&device, &Vec::from_iter(exact.iter().map(|x| x * factor))).unwrap();
        let b = matrix.multiply(&times(1.0)).unwrap();
        for method in KRYLOV {
            let mut prepared = tight(method).prepare(&matrix).unwrap();
            let [same, near, cold, wild] = [1.0, 1.0 + 1e-7, 0.0, 1e300].map(|factor| {
                assert_near(&prepared.solve_from(&b, &times(factor)).unwrap().to_vec().unwrap(), &exact, 1e-10);
                prepared.report().iterations()
            });
            assert!(same == 0 && near < cold && wild == cold, "{method}: {same}, {near}, {cold}, {wild}");
        }
    }
}

#[test]
fn a_callback_sees_every_iteration_and_can_cancel() {
    for (device, method) in test_devices().iter().flat_map(|device| KRYLOV.map(|method| (device, method))) {
        let (matrix, (sender, seen)) = (chain(device, &[1.0; 60], 0.2), mpsc::channel());
        let watching = tight(method).restart(8).callback(move |at| {
            sender.send((at.number(), at.residual())).unwrap();
            ControlFlow::Continue(())
        });
        let (_, report) = solve(&watching, &matrix, &[1.0; 60]).unwrap();
        let (numbers, residuals): (Vec<_>, Vec<_>) = seen.try_iter().unzip();
        assert_eq!(numbers, Vec::from_iter(1..=report.iterations()));
        assert_near(&residuals, &report.history()[1..], 1e-11);

        let stop = |at: &Iteration| if at.number() < 5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let error = solve(&watching.callback(stop), &matrix, &[1.0; 60]).unwrap_err();
        assert_eq!((error.kind(), error.report().unwrap().history()), (ErrorKind::Cancelled, &report.history()[..6]));
    }
}
