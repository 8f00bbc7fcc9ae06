//! Equations and functions of Schur forms.
//!
//! The forms may be real, with 2×2 blocks. They are made complex and triangular on the way in, and results
//! are turned back on the way out.

mod decouple;
mod multi_block;
mod on_chip;
mod power;
mod recurrence;
mod rotation;
mod separation;
mod spectra;

pub use self::decouple::{Lines, decouple, resolve_rows};
pub use self::on_chip::Plan;
use self::power::Recipe;
use self::recurrence::{Rule, System};
pub(crate) use self::rotation::Line;
use self::rotation::{Basis, Part};
pub use self::separation::{screen_growth, weigh_by_scales};
use crate::scalar::Real;
use crate::scalar::function::Named;
use crate::view::with_precision;
use crate::{Batch, Buffer, Gpu, Matrices, Strides, Ties};

/// The dense `X` with `A X + X B = C`, for forms `A` and `B`, and the status of each equation: the first
/// failure of the two forms, or else singular if two eigenvalues cancel to within `tolerance` times their
/// size.
pub fn sylvester(
    gpu: &Gpu,
    forms: [(Batch, &Matrices); 2],
    statuses: [&Buffer; 2],
    c: &Matrices,
    tolerance: f64,
) -> [Buffer; 2] {
    fn run<F: Real>(
        gpu: &Gpu,
        forms: [(Batch, &Matrices); 2],
        statuses: [&Buffer; 2],
        c: &Matrices,
        tolerance: f64,
    ) -> [Buffer; 2] {
        let basis = Basis::new(gpu, forms);
        let [left, right] = forms.map(|(batch, t)| Basis::of(gpu, batch, t).triangular::<F>());
        let status = spectra::screen::<F>(&basis, [&left, &right], statuses, tolerance);
        let x = basis.enter::<F>(c, Part::Whole);
        System::new(&basis, &left, &right).solve::<F>(Rule::Sylvester, &x);
        [basis.leave::<F>(&x), status]
    }
    with_precision!(forms[0].0.dtype.precision, run(gpu, forms, statuses, c, tolerance))
}

/// The dense `W` above the diagonal blocks of `T` for which `W T − T W` equals `C` there. An entry across a tie is
/// zero, given the `scales` of the eigenvalues.
pub fn commutator(
    gpu: &Gpu,
    batch: Batch,
    [t, c]: [&Matrices; 2],
    scales: &Buffer,
    ties: Ties,
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        batch: Batch,
        [t, c]: [&Matrices; 2],
        scales: &Buffer,
        ties: Ties,
    ) -> Buffer {
        let basis = Basis::of(gpu, batch, t);
        let (triangular, w) = (basis.triangular::<F>(), basis.enter::<F>(c, Part::AboveBlocks));
        System { ties: Some((ties, scales)), ..System::new(&basis, &triangular, &triangular) }
            .solve::<F>(Rule::Commutator, &w);
        basis.leave::<F>(&w)
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, [t, c], scales, ties))
}

/// The dense complex `T` and `Z` of the same matrix, with `T` triangular.
pub fn complex_form(gpu: &Gpu, batch: Batch, form: [&Matrices; 2]) -> [Buffer; 2] {
    fn run<F: Real>(gpu: &Gpu, batch: Batch, [t, z]: [&Matrices; 2]) -> [Buffer; 2] {
        // A form of zeros has no blocks, and so leaves the rows of `Z` alone.
        let zeros = gpu.upload(&vec![0; batch.dtype.entry_bytes() / size_of::<u32>()]);
        let zeros = Matrices::strided(zeros, Strides { matrix: 0, row: 0, col: 0 });
        let vectors = Basis::new(gpu, [(batch, &zeros), (batch, t)]).enter::<F>(z, Part::Whole);
        [Basis::of(gpu, batch, t).triangular::<F>(), vectors]
    }
    with_precision!(batch.dtype.precision, run(gpu, batch, form))
}

/// The dense `f(T)`, for a form that was made for the function's [domain](crate::decomp::schur::Domain). A power
/// must not be an integer, and the exponential has kernels of its own.
///
/// With `half` below the order, `T` is `[[S, E], [0, S]]`, and the size of `E` does not steer the method.
/// [`Plan::MultiBlock`] waits for the device in a logarithm or a power.
pub fn function(
    gpu: &Gpu,
    plan: Plan,
    batch: Batch,
    t: &Matrices,
    named: Named,
    half: usize,
) -> Buffer {
    fn run<F: Real>(
        gpu: &Gpu,
        plan: Plan,
        batch: Batch,
        t: &Matrices,
        named: Named,
        half: usize,
    ) -> Buffer {
        let basis = Basis::of(gpu, batch, t);
        if named == Named::Sign {
            let (triangular, sign) = (basis.triangular::<F>(), basis.triangular::<F>());
            System::new(&basis, &triangular, &triangular).solve::<F>(Rule::Sign, &sign);
            return basis.leave::<F>(&sign);
        }
        let recipe = Recipe::new(named, half);
        match plan {
            Plan::OnChip(staffing) => on_chip::function::<F>(gpu, staffing, batch, t, recipe),
            Plan::MultiBlock => multi_block::function::<F>(&basis, recipe),
        }
    }
    assert!(plan == Plan::MultiBlock || plan == Plan::choose(&gpu.limits, batch));
    with_precision!(batch.dtype.precision, run(gpu, plan, batch, t, named, half))
}
