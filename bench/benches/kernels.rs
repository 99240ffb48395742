//! The time of each SIMD kernel, beside its scalar twin.

mod columns;

use columns::{Columns, TESTS};
use criterion::{Criterion, Throughput};
use purview_soa::{kernels, scalar};
use std::hint::black_box;

fn compare(criterion: &mut Criterion, name: &str, lanes: fn(&Columns) -> i64, twin: fn(&Columns) -> i64) {
    let columns = Columns::new();
    assert_eq!(lanes(&columns), twin(&columns), "`{name}` disagrees with its twin");
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(TESTS as u64));
    group.bench_function("lanes", |bencher| bencher.iter(|| lanes(black_box(&columns))));
    group.bench_function("scalar", |bencher| bencher.iter(|| twin(black_box(&columns))));
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    macro_rules! compare {
        ($($kernel:ident),*) => {$(
            compare(&mut criterion, stringify!($kernel), |c| c.$kernel(kernels::$kernel), |c| c.$kernel(scalar::$kernel));
        )*};
    }
    compare!(square, rounded, scaled, cells_in, discs_near, masks_passed, sensed);
    criterion.final_summary();
}
