//! Times the ops that faer has too against bare faer, one matrix on one thread.
//!
//! ```text
//! cargo bench --bench faer -- [OP ...]
//! ```

use std::hint::black_box;
use std::time::{Duration, Instant};

use burn::tensor::{DType, Device, Tensor, TensorData};
use eigencube::prelude::*;
use faer::linalg::solvers::{DenseSolveCore, Solve};
use faer::traits::RealField;
use faer::{Mat, Par, Side};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand_distr::{Distribution, StandardNormal};

const TIME_PER_CELL: Duration = Duration::from_millis(500);

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().expect("no pool exists yet");
    faer::set_global_parallelism(Par::Seq);
    println!("op,dtype,n,eigencube ms,faer ms,ratio");
    for n in [64, 128, 256, 1024] {
        compare(n, DType::F32, |x| x as f32);
        compare(n, DType::F64, |x| x);
    }
}

fn compare<R: RealField>(n: usize, dtype: DType, round: fn(f64) -> R) {
    let entries: Vec<f64> =
        StandardNormal.sample_iter(StdRng::seed_from_u64(0)).take(n * n).collect();
    let bare = Mat::from_fn(n, n, |i, j| round(entries[i * n + j]));
    let a = Tensor::<2>::from_data(TensorData::new(entries, [n, n]), (&Device::flex(), dtype));
    // `cargo bench` adds a flag of its own.
    let chosen: Vec<_> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let row = |op: &str, time: &dyn Fn() -> [f64; 2]| {
        if chosen.is_empty() || chosen.iter().any(|name| name == op) {
            let [ours, theirs] = time();
            println!("{op},{},{n},{ours:.4},{theirs:.4},{:.2}", dtype.name(), ours / theirs);
        }
    };
    row("eigh", &|| medians(|| a.clone().eigh(), || bare.self_adjoint_eigen(Side::Lower)));
    row("eigvalsh", &|| {
        medians(|| a.clone().eigvalsh(), || bare.self_adjoint_eigenvalues(Side::Lower))
    });
    row("eig", &|| {
        medians(|| a.clone().eig(), || faer::linalg::solvers::Eigen::new_from_real(bare.as_ref()))
    });
    row("ldl", &|| medians(|| a.clone().ldl(), || bare.lblt(Side::Lower)));

    let definite =
        a.clone().matmul(a.clone().transpose()) + Tensor::<2>::eye(n, &Device::flex()).cast(dtype);
    let bare_definite = &bare * bare.transpose() + Mat::<R>::identity(n, n);
    let (b, bare_b) = (a.clone().narrow(1, 0, 1) * 1.0, bare.get(.., ..1));
    row("cholesky", &|| medians(|| definite.clone().cholesky(), || bare_definite.llt(Side::Lower)));
    row("solve", &|| {
        medians(|| a.clone().solve(b.clone()), || bare.partial_piv_lu().solve(bare_b))
    });
    row("inv", &|| medians(|| a.clone().inv(), || bare.partial_piv_lu().inverse()));
    row("qr", &|| medians(|| a.clone().qr(), || bare.qr().compute_thin_Q()));
    row("svd", &|| medians(|| a.clone().svd(), || bare.thin_svd()));
    row("svdvals", &|| medians(|| a.clone().svdvals(), || bare.singular_values()));
}

/// In ms. The two alternate, so that a change in the machine's speed reaches both.
fn medians<A, B>(ours: impl Fn() -> A, theirs: impl Fn() -> B) -> [f64; 2] {
    fn once<T>(call: impl Fn() -> T) -> Duration {
        let start = Instant::now();
        black_box(call());
        start.elapsed()
    }
    let (start, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() < 3 || start.elapsed() < TIME_PER_CELL {
        rounds.push([once(&ours), once(&theirs)]);
    }
    [0, 1].map(|side| {
        rounds.sort_by_key(|round| round[side]);
        1e3 * rounds[rounds.len() / 2][side].as_secs_f64()
    })
}
