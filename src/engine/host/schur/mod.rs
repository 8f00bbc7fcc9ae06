//! Schur forms on the CPU: faer's Hessenberg reduction, and a QR iteration of our own, since faer's is
//! private. All is computed in double precision, but for those two steps on large matrices of a narrow dtype.
//!
//! The methods are those of the kernels, whose modules of the same names cite them.

mod balance;
pub(super) mod blocks;
mod domain;
mod eig;
mod gradient;
mod iteration;
mod multishift;
mod sensitivity;
mod swap;
pub(super) mod tableau;
mod vectors;

use num_complex::ComplexFloat;
use rayon::prelude::*;

use self::balance::{Frame, TO_SINGLE};
use self::tableau::Tableau;
use super::dense::is_within;
use super::grid::{Grid, Wide, first_largest};
use super::scalar::{Scalar, with_scalar};
use super::{Buffer, Host, least_share, parallelism};
use crate::Failure;
use crate::engine::Form::{Adjoint, Plain};
use crate::engine::dense::DenseEngine;
use crate::engine::schur::{Balanced, Domain, Eigen, Problem, Request, SchurEngine, Skew};
use crate::engine::ties::Ties;
use crate::engine::{Batch, Engine, Precision};
use crate::types::status;

/// Gathers each matrix's results, of these `lens`, and its code. Those of a failure are NaN.
pub(super) fn each_matrix<T: Scalar, const N: usize>(
    count: usize,
    lens: [usize; N],
    solve: impl Fn(usize) -> Result<[Vec<T>; N], Failure> + Sync + Send,
) -> ([Buffer<'static>; N], Buffer<'static>) {
    let solved: Vec<_> =
        (0..count).into_par_iter().with_min_len(least_share(lens[0])).map(solve).collect();
    let gather = |slot: usize| {
        let mut entries = vec![T::nan(); count * lens[slot]];
        for (index, results) in solved.iter().enumerate() {
            if let Ok(results) = results {
                entries[index * lens[slot]..][..lens[slot]].copy_from_slice(&results[slot]);
            }
        }
        T::buffer(entries)
    };
    let codes = solved
        .iter()
        .map(|results| results.as_ref().err().map_or(status::OK, |&failure| failure as i32));
    (std::array::from_fn(gather), Buffer::Integers(codes.collect()))
}

/// The failure that matrix `index` had before.
pub(super) fn inherit(codes: &Buffer, index: usize) -> Result<(), Failure> {
    Failure::from_code(codes.as_slice::<i32>()[index]).map_or(Ok(()), Err)
}

fn decompose<T: Scalar>(
    batch: Batch,
    a: &Grid<T::Wide>,
    [permutes, tilts]: [bool; 2],
    with_z: bool,
) -> Result<(Frame, Tableau<T::Wide>), Failure> {
    let frame = Frame::fit(a, T::PRECISION, permutes, tilts)?;
    let (tableau, par) = (frame.load(a, with_z), parallelism(batch.count, batch.order));
    let tableau = if frame.precision == Precision::Single {
        let size = frame.active_size.shifted(TO_SINGLE);
        tableau.converted::<T>(TO_SINGLE).decomposed(size, par)?.converted(-TO_SINGLE)
    } else {
        tableau.decomposed(frame.active_size, par)?
    };
    Ok((frame, tableau))
}

/// One matrix's share of a [`Balanced`].
struct Record<'a, T> {
    form: [Vec<T>; 2],
    frame: &'a Frame,
    /// At the frame's scale.
    scales: &'a [f64],
}

impl<T: Scalar> Record<'_, T> {
    fn lens(Batch { order: n, dtype, .. }: Batch) -> [usize; 4] {
        [n * n * dtype.parts(), n * n * dtype.parts(), n, n]
    }

    /// As real numbers, so that they can be [gathered](each_matrix) together.
    fn parts(self) -> [Vec<T::Part>; 4] {
        let ([t, z], real) = (self.form.map(bytemuck::cast_vec), |x: f64| Scalar::narrow(x.into()));
        let tilts = self.frame.tilts.iter().map(|&tilt| real(tilt.into())).collect();
        [
            t,
            z,
            tilts,
            self.scales.iter().map(|scale| real(scale.shifted(-self.frame.lift))).collect(),
        ]
    }

    fn gathered([t, z, tilts, scales]: [Buffer<'static>; 4]) -> Balanced<Buffer<'static>> {
        let tilts = tilts.as_slice::<T::Part>().iter().map(|tilt| tilt.widen().re as i32).collect();
        Balanced { t, z, tilts: Buffer::Integers(tilts), scales }
    }
}

/// `T` and `Z`, with the phases that make them unique.
fn publish<T: Scalar>(
    Tableau { h, z }: Tableau<T::Wide>,
    lift: i32,
    largest_value: f64,
) -> Result<[Vec<T>; 2], Failure> {
    let pivots: Vec<_> = (0..z.cols).map(|j| first_largest(z.column(j), |x| x.rank())).collect();
    let phases: Vec<_> = (0..z.cols).map(|j| z[(pivots[j], j)].straightened().0).collect();
    let t = h.map(|i, j, x| {
        if i == j { x } else { ComplexFloat::conj(phases[i]) * x * phases[j] }.shifted(-lift)
    });
    let z =
        z.map(|i, j, x| if i == pivots[j] { Wide::real(x.widen().norm()) } else { x * phases[j] });
    let is_in_range = t.entries().iter().all(|x| is_within(x.widen(), largest_value));
    is_in_range.then(|| [t.narrowed(), z.narrowed()]).ok_or(Failure::NonFinite)
}

fn balanced<T: Scalar>(
    problem: Problem,
    a: &[T],
    domain: Domain,
) -> (Balanced<Buffer<'static>>, Buffer<'static>) {
    let (batch, n) = (problem.batch, problem.batch.order);
    let (parts, codes) = each_matrix(batch.count, Record::<T>::lens(batch), |index| {
        let a = Grid::read(a, index, n, n);
        let (frame, mut tableau) = decompose::<T>(batch, &a, [true; 2], true)?;
        let scales = tableau.scales(&frame, Some((&a, T::PRECISION.epsilon())));
        tableau.restrict(domain, problem, &frame, &scales)?;
        let form = publish::<T>(tableau, frame.lift, problem.largest_value)?;
        Ok(Record { form, frame: &frame, scales: &scales }.parts())
    });
    (Record::<T>::gathered(parts), codes)
}

impl SchurEngine for Host {
    fn schur(
        &self,
        Problem { batch, largest_value, .. }: Problem,
        a: &Buffer,
    ) -> [Buffer<'static>; 3] {
        let n = batch.order;
        let ([t, z], codes) = with_scalar!(batch.dtype, T => each_matrix(batch.count, [n * n; 2], |index| {
            let a = Grid::read::<T>(a.as_slice(), index, n, n);
            let (frame, tableau) = decompose::<T>(batch, &a, [true, false], true)?;
            publish::<T>(tableau, frame.lift, largest_value)
        }));
        [t, z, codes]
    }

    fn balanced_schur(
        &self,
        problem: Problem,
        a: &Buffer,
        domain: Domain,
    ) -> (Balanced<Buffer<'static>>, Buffer<'static>) {
        with_scalar!(problem.batch.dtype, T => balanced::<T>(problem, a.as_slice(), domain))
    }

    fn reorder(
        &self,
        Problem { batch, largest_value, .. }: Problem,
        [t, z, codes]: [&Buffer; 3],
        chosen: &Buffer,
    ) -> [Buffer<'static>; 3] {
        let n = batch.order;
        let ([t, z], codes) = with_scalar!(batch.dtype, T => each_matrix(batch.count, [n * n; 2], |index| {
            inherit(codes, index)?;
            let [h, z] = [t, z].map(|factor| Grid::read(factor.as_slice::<T>(), index, n, n));
            let mut tableau = Tableau { h, z };
            tableau.sort(|line| chosen.as_slice::<i32>()[index * n + line] != 0)?;
            publish::<T>(tableau, 0, largest_value)
        }));
        [t, z, codes]
    }

    fn eig(&self, problem: Problem, a: &Buffer, request: Request) -> Eigen<Buffer<'static>> {
        with_scalar!(problem.batch.dtype, T => eig::eig::<T>(problem, a.as_slice(), request))
    }

    fn similarity(
        &self,
        Problem { batch, largest_value, .. }: Problem,
        Balanced { z, tilts, .. }: &Balanced<Buffer<'static>>,
        m: Buffer<'static>,
        codes: &Buffer,
    ) -> [Buffer<'static>; 2] {
        let left = self.matmul(batch.product(Plain, Plain), z, &m);
        let product = self.matmul(batch.product(Plain, Adjoint), &left, z);
        let value = self.rescale(batch.into(), Plain, &product, [(tilts, 1), (tilts, -1)]);
        self.screen_results(batch.into(), value, Some(codes), largest_value)
    }

    fn moduli(&self, batch: Batch, t: &Buffer) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => Scalar::buffer(gradient::moduli::<T>(batch, t.as_slice())))
    }

    fn null_lines(&self, batch: Batch, t: &Buffer) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => T::buffer(gradient::null_lines::<T>(batch, t.as_slice())))
    }

    fn skew(
        &self,
        batch: Batch,
        t: &Buffer,
        [c, scales]: [&Buffer<'static>; 2],
        ties: Ties,
        step: Skew<Buffer<'static>>,
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => {
            T::buffer(gradient::skew(batch, [t.as_slice(), c.as_slice()], scales.as_slice(), ties, &step))
        })
    }

    fn project_vector_grads(
        &self,
        batch: Batch,
        operands: [&Buffer<'static>; 2],
    ) -> Buffer<'static> {
        with_scalar!(batch.dtype, T => T::buffer(gradient::project_vector_grads(batch, operands.map(Buffer::as_slice))))
    }
}
