//! Equations and functions of Schur forms.
//!
//! The forms may be real, with 2×2 blocks. They are made complex and triangular on the way in, and results
//! are rotated back on the way out.

mod decouple;
mod multi_block;
mod on_chip;
mod plan;
mod power;
mod recurrence;
mod rotation;
mod separation;
mod spectra;
mod wavefront;

use eigencube_base::function::Named;
use eigencube_base::ties::Ties;

pub use self::decouple::{PerEigenvalue, decouple, resolve_rows};
pub use self::plan::Plan;
use self::power::Method;
use self::recurrence::{Equation, System};
use self::rotation::{Basis, Part};
pub use self::separation::{check_growth, scale_by_eigenvalues};
use crate::device::{Buffer, Gpu};
use crate::scalar::{Real, with_precision};
use crate::view::{Matrices, Strides};

/// The dense `X` with `A X + X B = C`, for forms `A` and `B`, and the status of each equation: the first
/// failure of the two forms, or else singular if two eigenvalues cancel to within `tolerance` times their
/// size.
pub fn sylvester(
    gpu: &Gpu,
    forms: [&Matrices; 2],
    statuses: [&Buffer; 2],
    c: &Matrices,
    tolerance: f64,
) -> [Buffer; 2] {
    fn run<F: Real>(
        gpu: &Gpu,
        forms: [&Matrices; 2],
        statuses: [&Buffer; 2],
        c: &Matrices,
        tolerance: f64,
    ) -> [Buffer; 2] {
        let basis = Basis::new(gpu, forms);
        let [left, right] = forms.map(|t| Basis::of(gpu, t).triangular::<F>());
        let status = spectra::check_spectra::<F>(&basis, [&left, &right], statuses, tolerance);
        let x = basis.enter::<F>(c, Part::All);
        System::new(&basis, &left, &right).solve::<F>(Equation::Sylvester, &x);
        [basis.leave::<F>(&x), status]
    }
    with_precision!(forms[0].shape().dtype.precision, run(gpu, forms, statuses, c, tolerance))
}

/// The dense `W` above the diagonal blocks of `T` for which `W T − T W` equals `C` there. An entry across a tie is
/// zero, given the `scales` of the eigenvalues.
pub fn commutator(gpu: &Gpu, [t, c]: [&Matrices; 2], scales: &Buffer, ties: Ties) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, [t, c]: [&Matrices; 2], scales: &Buffer, ties: Ties) -> Buffer {
        let basis = Basis::of(gpu, t);
        let (triangular, w) = (basis.triangular::<F>(), basis.enter::<F>(c, Part::AboveBlocks));
        System { ties: Some((ties, scales)), ..System::new(&basis, &triangular, &triangular) }
            .solve::<F>(Equation::Commutator, &w);
        basis.leave::<F>(&w)
    }
    with_precision!(t.shape().dtype.precision, run(gpu, [t, c], scales, ties))
}

/// The dense complex `T` and `Z` of the same matrix, with `T` triangular.
pub fn complex_form(gpu: &Gpu, form: [&Matrices; 2]) -> [Buffer; 2] {
    fn run<F: Real>(gpu: &Gpu, [t, z]: [&Matrices; 2]) -> [Buffer; 2] {
        let batch = t.batch();
        // A form of zeros has no blocks, and so leaves the rows of `Z` alone.
        let zeros = gpu.upload(&vec![0; batch.dtype.entry_bytes() / size_of::<u32>()]);
        let zeros = Matrices::strided(zeros, batch, Strides { matrix: 0, row: 0, col: 0 });
        let vectors = Basis::new(gpu, [&zeros, t]).enter::<F>(z, Part::All);
        [Basis::of(gpu, t).triangular::<F>(), vectors]
    }
    with_precision!(form[0].shape().dtype.precision, run(gpu, form))
}

/// The dense `f(T)`, for a form that was made for the function's [domain](eigencube_base::schur::Domain). A power
/// must not be an integer, and the exponential has kernels of its own.
///
/// With `half` below the order, `T` is `[[S, E], [0, S]]`, and the size of `E` does not steer the method.
/// [`Plan::MultiBlock`] synchronises with the device in a logarithm or a power.
pub fn function(gpu: &Gpu, plan: Plan, t: &Matrices, named: Named, half: usize) -> Buffer {
    fn run<F: Real>(gpu: &Gpu, plan: Plan, t: &Matrices, named: Named, half: usize) -> Buffer {
        let basis = Basis::of(gpu, t);
        if named == Named::Sign {
            let (triangular, sign) = (basis.triangular::<F>(), basis.triangular::<F>());
            System::new(&basis, &triangular, &triangular).solve::<F>(Equation::Sign, &sign);
            return basis.leave::<F>(&sign);
        }
        let method = Method::new(named, half);
        match plan {
            Plan::OnChip(config) => on_chip::function::<F>(gpu, config, t, method),
            Plan::MultiBlock => multi_block::function::<F>(&basis, method),
        }
    }
    assert!(plan == Plan::MultiBlock || plan == Plan::choose(&gpu.limits, t.batch()));
    with_precision!(t.shape().dtype.precision, run(gpu, plan, t, named, half))
}
