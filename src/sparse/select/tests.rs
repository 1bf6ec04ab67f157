use super::probe::{MOST, probe};
use super::*;
use crate::device::{Device, test_devices};

fn matrix(device: &Device, shape: (usize, usize), block: usize, mut row: impl FnMut(usize) -> Vec<usize>) -> Matrix {
    let (mut offsets, mut indices) = (vec![0], Vec::new());
    for at in 0..shape.0 {
        indices.extend(row(at).into_iter().filter(|&column| column < shape.1).map(|column| column as u32));
        offsets.push(indices.len());
    }
    let values = vec![1.0; indices.len() * block * block];
    Matrix::from_block_csr(device, shape, (block, block), offsets, indices, values).unwrap()
}

fn band(device: &Device, n: usize, block: usize) -> Matrix {
    matrix(device, (n, n), block, |row| vec![row.wrapping_sub(50), row.wrapping_sub(1), row, row + 1, row + 50])
}

fn scattered(device: &Device, shape: (usize, usize), block: usize) -> Matrix {
    let mut random = fastrand::Rng::with_seed(5);
    matrix(device, shape, block, |_| (0..random.usize(..12)).map(|_| random.usize(..shape.1)).collect())
}

fn awkward(device: &Device) -> Vec<Matrix> {
    vec![
        matrix(device, (0, 0), 1, |_| vec![]),
        matrix(device, (5, 0), 1, |_| vec![]),
        matrix(device, (40, 7), 2, |_| vec![]),
        matrix(device, (1, 1), 1, |_| vec![0]),
        matrix(device, (300, 5000), 1, |row| if row == 290 { (0..5000).collect() } else { vec![] }),
        scattered(device, (1000, 70), 2),
        scattered(device, (777, 200_000), 1),
        band(device, 1030, 3),
    ]
}

/// A model in which each of these formats has fixed costs, in microseconds.
fn fixed(device: &Device, costs: &[(Format, f64, f64)]) -> SelectorModel {
    let part = |(format, product, conversion): &_| {
        format!("format {format}\nproduct {product}*one\nconversion {conversion}*one\n")
    };
    let (kind, parts) = (if device.is_gpu() { "gpu" } else { "cpu" }, String::from_iter(costs.iter().map(part)));
    format!("gusset-selector 1\ndevice {kind}\nhardware a test\n{parts}end").parse().unwrap()
}

#[test]
fn every_device_gives_the_same_records_and_any_matrix_a_repeatable_choice() {
    for device in test_devices() {
        for host in awkward(&Device::cpu()) {
            let matrix = host.to_device(&device).unwrap();
            assert_eq!(
                probe(matrix.pattern(), matrix.block(), MOST).unwrap(),
                probe(host.pattern(), host.block(), MOST).unwrap()
            );
            let features = Features::of(&matrix).unwrap();
            assert_eq!(features, Features::of(&host).unwrap());
            assert_eq!(features, features.to_string().parse().unwrap());
            assert!(features.inputs().all(|(_, value)| value.is_finite() && value >= 0.0), "{features:?}");
            let [first, second] = [(); 2].map(|()| Operator::new(&matrix).unwrap());
            assert_eq!(first.choice().candidates(), second.choice().candidates());
            assert_eq!(first.format(), first.choice().format());
        }
    }
}

#[test]
fn the_features_match_a_hand_count() {
    // Every fourth row has 5 entries, and the others 1. So a tile has 64 entries in 160 places.
    let row = |row: usize| if row.is_multiple_of(4) { (row..row + 5).collect() } else { vec![row] };
    let features = Features::of(&matrix(&Device::cpu(), (128, 132), 1, row)).unwrap();
    assert_eq!((features.entries, features.longest_row, features.symmetric), (256, 5, 0));
    assert_eq!((features.padded, features.sorted, features.narrow), (2500, 1000, 1000));
    // All five diagonals are at least a quarter full, and a tile reads 9 sectors of x.
    assert_eq!((features.paying, features.paying_slots, features.sectors), (1000, 2500, 141));
}

#[test]
fn the_expected_bytes_are_close_to_those_of_the_formats() {
    for device in test_devices() {
        for matrix in [band(&device, 20_000, 1), band(&device, 20_000, 2), scattered(&device, (6000, 6000), 1)] {
            let features = Features::of(&matrix).unwrap();
            // Sliced ELL stores padding that it does not read.
            for format in [Format::Csr, Format::Dia, Format::Hdc, Format::SymmetricHdc] {
                let actual = Operator::with_format(&matrix, format).ok().map(|operator| operator.bytes() as f64);
                match (features.bytes(format), actual) {
                    (Some(bytes), Some(actual)) => assert!((bytes as f64 / actual - 1.0).abs() < 0.05, "{format}"),
                    (bytes, actual) => assert!(bytes.is_none() && actual.is_none(), "{format}"),
                }
            }
        }
    }
}

#[test]
fn a_conversion_must_pay_for_itself() {
    for device in test_devices() {
        let matrix = scattered(&device, (500, 500), 1);
        let selector = Selector::new().model(fixed(&device, &[(Format::Csr, 100.0, 0.0), (Format::Hdc, 50.0, 1000.0)]));
        let choose = |products| selector.clone().products(products).choose(&matrix).unwrap();
        assert_eq!(
            [0, 19, 21, usize::MAX].map(|n| choose(n).format()),
            [Format::Csr, Format::Csr, Format::Hdc, Format::Hdc]
        );
        let why = "HDC costs least over 21 products, by the model of a test: 50.0 µs a product and 1.00 ms to convert \
                   in HDC, against 100.0 µs a product and 0.0 µs to convert in CSR";
        assert_eq!(choose(21).to_string(), why);
    }
}

#[test]
fn noise_and_latency_do_not_override_fewer_bytes() {
    let (device, matrix) = (Device::cpu(), band(&Device::cpu(), 2000, 1));
    let choose = |csr, other, product| {
        let model = fixed(&device, &[(Format::Csr, csr, 0.0), (other, product, 0.0)]);
        Selector::new().model(model).choose(&matrix).unwrap().to_string()
    };
    assert!(choose(1000.0, Format::Dia, 1004.0).starts_with("DIA moves fewer bytes than CSR"));
    assert!(choose(1000.0, Format::Dia, 1100.0).starts_with("CSR costs least"));
    assert!(choose(3.0, Format::Hdc, 9.0).starts_with("HDC holds this"));
    assert!(choose(3.0, Format::Hdc, 90.0).starts_with("CSR costs least"));
}

#[test]
fn a_format_that_is_absent_gives_way_unless_it_was_forced() {
    let (device, matrix) = (Device::cpu(), scattered(&Device::cpu(), (500, 500), 1));
    let costs =
        [(Format::Csr, 9.0, 0.0), (Format::Hdc, 5.0, 0.0), (Format::Cusparse, 2.0, 0.0), (Format::Dia, 1.0, 0.0)];
    let selector = Selector::new().model(fixed(&device, &costs));
    assert_eq!(selector.choose(&matrix).unwrap().format(), Format::Cusparse);
    let operator = Operator::with_selector(&matrix, &selector).unwrap();
    assert_eq!((operator.format(), operator.choice().format()), (Format::Hdc, Format::Hdc));
    assert_eq!(Vec::from_iter(operator.choice().refusals().map(|(format, _)| format)), [Format::Cusparse]);
    assert!(operator.choice().to_string().ends_with("cuSPARSE could not be had"));

    let refused = Operator::with_selector(&matrix, &selector.clone().format(Format::Cusparse)).unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Unsupported);
    let forced = Operator::with_selector(&matrix, &selector.format(Format::Csr)).unwrap();
    assert_eq!(forced.choice().to_string(), "CSR was asked for");
}

#[test]
fn timing_accounts_for_every_format() {
    for device in test_devices() {
        for matrix in [scattered(&device, (60, 60), 1), matrix(&device, (0, 0), 1, |_| vec![])] {
            let operator = Operator::with_selector(&matrix, &Selector::new().timed()).unwrap();
            let choice = operator.choice();
            assert_eq!(choice.candidates().len() + choice.refusals().count(), Format::ALL.len());
            assert_eq!(choice.candidates()[0].format(), operator.format());
            assert!(choice.to_string().contains("as timed"), "{choice}");
        }
    }
}

const SMALL_MODEL: &str = "gusset-selector 1\n# A comment\ndevice cpu\nhardware a test\n\nformat CSR\n\
                           product 2*one 0.5*rows\ntree rows<50 0 rows<500 1 -1\ntree 0.25\nconversion 3*one\nend\n";

#[test]
fn a_model_predicts_what_its_text_says() {
    let model: SelectorModel = SMALL_MODEL.replace('\n', "\r\n").parse().unwrap();
    for (rows, leaf) in [(49, 0.0), (50, 1.0), (500, -1.0)] {
        let choice = model.choose(&Features::of(&band(&Device::cpu(), rows, 1)).unwrap(), 1);
        let (estimate, expected) = (choice.candidates()[0], 1e-6 * (2.0 + 0.5 * rows as f64) * f64::exp(leaf + 0.25));
        assert!((estimate.product_seconds() / expected - 1.0).abs() < 1e-12);
        assert_eq!(estimate.conversion_seconds(), 3e-6);
    }
}

#[test]
fn the_models_that_are_built_in_are_for_their_devices() {
    let read = |text: &str| text.parse::<SelectorModel>().unwrap().is_for_gpu();
    assert!(read(include_str!("gpu.model")) && !read(include_str!("cpu.model")));
    let (device, other) = (Device::cpu(), include_str!("gpu.model").parse().unwrap());
    let choice = Selector::new().model(other).choose(&band(&device, 100, 1)).unwrap();
    assert!(choice.to_string().contains(SelectorModel::built_in(&device).hardware()), "{choice}");
}

#[test]
fn a_damaged_model_is_an_error_with_its_line() {
    let deep = "rows<1 ".repeat(100_000);
    for (old, new, kind, words) in [
        ("selector 1", "selector 2", ErrorKind::Unsupported, "line 1: the model has version 2"),
        ("selector 1", "selector 0", ErrorKind::Parse, "not a version"),
        ("gusset-selector", "%%MatrixMarket", ErrorKind::Parse, "line 1: found"),
        ("cpu", "tpu", ErrorKind::Parse, "line 3"),
        ("CSR", "HDC", ErrorKind::Parse, "lacks CSR"),
        ("CSR", "COO", ErrorKind::Parse, "no format \"COO\""),
        ("end", "format csr\nend", ErrorKind::Parse, "twice"),
        ("0.5*", "-0.5*", ErrorKind::Parse, "line 7"),
        ("3*one", "", ErrorKind::Parse, "at least one term"),
        ("rows<500", "colour<500", ErrorKind::Parse, "line 8: there is no input \"colour\""),
        ("0.25", "NaN", ErrorKind::Parse, "not a finite number"),
        ("0.25", "1e99", ErrorKind::Parse, "not a finite number"),
        (" -1", "", ErrorKind::Parse, "before its last leaf"),
        (" -1", " -1 2", ErrorKind::Parse, "follows the tree"),
        ("0.25", &deep, ErrorKind::Parse, "deeper"),
        ("end", "end\nend", ErrorKind::Parse, "after \"end\""),
    ] {
        let error = SMALL_MODEL.replace(old, new).parse::<SelectorModel>().unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
    }
    for length in 0..SMALL_MODEL.len() - 1 {
        assert_eq!(SMALL_MODEL[..length].parse::<SelectorModel>().unwrap_err().kind(), ErrorKind::Parse);
    }
    let (features, mut random) = (Features::of(&band(&Device::cpu(), 60, 1)).unwrap(), fastrand::Rng::with_seed(1));
    for _ in 0..3000 {
        let (mut text, at) = (SMALL_MODEL.to_owned(), random.usize(..SMALL_MODEL.len()));
        text.replace_range(at..=at, ["", " ", "\n", "<", "*", "e38", "-", "é"][random.usize(..8)]);
        if let Ok(model) = text.parse::<SelectorModel>() {
            assert!(model.choose(&features, usize::MAX).candidates()[0].product_seconds().is_finite());
        }
    }
}

#[test]
fn a_file_that_is_no_model_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my.model");
    let refused = |kind| {
        let error = SelectorModel::read(&path).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains("my.model"), "{error}");
    };
    refused(ErrorKind::Io);
    std::fs::write(&path, [0xff, 0xfe, 0]).unwrap();
    refused(ErrorKind::Parse);
    std::fs::File::create(&path).unwrap().set_len(17 << 20).unwrap();
    refused(ErrorKind::Unsupported);
    std::fs::write(&path, SMALL_MODEL).unwrap();
    assert_eq!(SelectorModel::read(&path).unwrap().hardware(), "a test");
}
