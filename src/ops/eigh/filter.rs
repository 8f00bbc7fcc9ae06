//! The lowest eigenpairs of one large matrix, by subspace iteration with a Chebyshev filter: Zhou, Saad, Tiago and Chelikowsky,
//! "Self-consistent-field calculations using Chebyshev-filtered subspace iteration", J. Comput. Phys. 219 (2006).
//!
//! Each round multiplies a basis by a polynomial of `A` that is small on the unwanted eigenvalues, and takes its Ritz pairs.
//! Those that have converged are locked. An iteration can overlook an eigenvalue, so a Cholesky factorisation then proves that
//! none lies below those found. Whatever goes wrong, the answer is `None`, and the caller takes the whole decomposition.

use eigencube_base::eigh::RESOLVED_OCTAVES;
use eigencube_base::{Batch, Shape};

use crate::engine::Engine;
use crate::engine::blas::Form::{Adjoint, Plain};
use crate::engine::blas::{Lines, Term};
use crate::engine::lapack::EighProblem;
use crate::ops::algebra::Algebra;
use crate::types::view::Uplo;

/// The most products in each round, and then in all later ones. The first rounds know little of the spectrum.
const MOST_DEGREES: [usize; 3] = [2, 8, 32];
/// Finding the Ritz pairs takes about as long as so many products.
const PRODUCTS_PER_ROUND: f64 = 8.0;

/// The columns of the basis. The further ones widen the gap that the filter works on.
fn width(wanted: usize) -> usize {
    3 * wanted + 32
}

/// Whether so few pairs are `wanted` that the iteration can be the faster.
pub(super) fn suits(order: usize, wanted: usize) -> bool {
    24 * width(wanted) <= order
}

/// A dense Hermitian matrix whose longest column has a length near 1, and how many of its pairs are wanted.
pub(super) struct Iteration<'a, E: Engine> {
    pub on: Algebra<'a, E>,
    pub a: E::Buffer<'static>,
    pub wanted: usize,
    pub may_be_graded: bool,
}

/// The Ritz pairs of a basis, in ascending order.
pub(super) struct Ritz<B> {
    pub values: B,
    pub vectors: B,
    /// Of each of those two.
    pub width: usize,
    /// `A V`.
    images: B,
    estimates: Vec<Estimate>,
}

/// The host's copy of a Ritz value. An eigenvalue lies within the `residual` of it.
#[derive(Clone, Copy)]
struct Estimate {
    value: f64,
    residual: f64,
}

/// The interval of the eigenvalues that the filter damps.
#[derive(Clone, Copy)]
struct Damped {
    low: f64,
    high: f64,
}

impl Damped {
    fn centre(self) -> f64 {
        self.low.midpoint(self.high)
    }

    fn radius(self) -> f64 {
        (self.high - self.low) / 2.0
    }

    /// The logarithm of the factor that each degree gives the vector of this eigenvalue.
    fn rate(self, value: f64) -> f64 {
        ((self.centre() - value) / self.radius()).max(1.0).acosh()
    }
}

impl<E: Engine> Iteration<'_, E> {
    /// Ritz pairs of which the first are the wanted eigenpairs. It gives up if the whole decomposition promises to be sooner.
    pub fn lowest(&self, cost_of_heev: usize) -> Option<Ritz<E::Buffer<'static>>> {
        let (Batch { order, dtype, .. }, wanted) = (self.on.batch, self.wanted);
        let (epsilon, width) = (dtype.precision.epsilon(), width(wanted));
        // In products with the basis.
        let (whole, mut spent) = (cost_of_heev as f64 / width as f64, 0.0);
        let mut basis = self.on.engine.larnv(self.columns(width), 0);
        let mut damped = Damped { low: f64::INFINITY, high: f64::NEG_INFINITY };
        // How many pairs have had a degree that leaves only rounding error.
        let mut finished = 0;
        for round in 0.. {
            let ritz = self.ritz_pairs(&basis)?;
            let (pairs, last) = (&ritz.estimates, ritz.estimates[width - 1]);
            // If this is too low, the eigenvalues above it enter the basis and correct it.
            let reach = if round == 0 { 2.0 * last.residual } else { last.residual };
            damped.high = damped.high.max(last.value + reach);
            let norm = pairs[0].value.abs().max(damped.high.abs()).max(0.5);
            let rounding = epsilon * norm;
            let tolerance = rounding * (order as f64).sqrt() / 2.0;
            damped.low = damped.low.min(last.value).min(damped.high - tolerance);

            let bound = |at| if at < finished { tolerance } else { 4.0 * rounding };
            let locked = (0..wanted).take_while(|&at| pairs[at].residual <= bound(at)).count();
            if locked == wanted {
                // The whole decomposition finds the small eigenvalues of a graded matrix to more digits.
                let is_small = |pair: &Estimate| {
                    pair.value.abs().log2() + f64::from(RESOLVED_OCTAVES) <= norm.log2()
                };
                let loses_digits = self.may_be_graded && pairs[..wanted].iter().any(is_small);
                return (!loses_digits && self.has_none_lower(&ritz, norm, tolerance))
                    .then_some(ritz);
            }

            let active = &pairs[locked..wanted];
            let needs = |pair: &Estimate| {
                (pair.residual / rounding).max(2.0).ln() / damped.rate(pair.value)
            };
            let needed = active.iter().map(needs).fold(0.0, f64::max);
            spent += PRODUCTS_PER_ROUND;
            // Ritz values lie further apart than their eigenvalues, so about twice as many are really needed.
            let is_slow =
                2.0 * (needed + PRODUCTS_PER_ROUND) > whole || spent + needed > 1.5 * whole;
            if is_slow && round + 1 >= MOST_DEGREES.len() {
                break;
            }
            // Beyond this, the vector that grows fastest would drown the others.
            let stable = -0.75 * epsilon.ln() / damped.rate(active[0].value - active[0].residual);
            let most = MOST_DEGREES[round.min(MOST_DEGREES.len() - 1)];
            let degree = (stable.min(needed + 2.0) as usize).clamp(1, most);
            spent += degree as f64;
            finished =
                locked + active.iter().take_while(|pair| needs(pair) <= degree as f64).count();
            basis = self.filtered(&ritz, locked, damped, degree);
        }
        None
    }

    fn columns(&self, cols: usize) -> Shape {
        Shape { cols, ..self.on.batch.into() }
    }

    fn times(
        &self,
        a: &E::Buffer<'static>,
        x: &E::Buffer<'static>,
        cols: usize,
    ) -> E::Buffer<'static> {
        self.on.engine.gemm(self.columns(cols).product(self.on.batch.order), [Plain; 2], a, x)
    }

    /// None if a number is not finite.
    fn ritz_pairs(&self, basis: &E::Buffer<'static>) -> Option<Ritz<E::Buffer<'static>>> {
        let (&Algebra { engine, batch }, width) = (&self.on, width(self.wanted));
        let (tall, small) = (self.columns(width), Batch { order: width, ..batch });
        let [q, ..] = engine.geqrf(tall, basis, width, batch.dtype.precision.largest());
        let image = self.times(&self.a, &q, width);
        let projected =
            engine.gemm(small.shape().product(batch.order), [Adjoint, Plain], &q, &image);
        let inner = engine.heev(EighProblem::intermediate(small, Uplo::Lower), &projected);
        let (values, rotation) = (inner.values, inner.vectors.expect("vectors were asked for"));
        let [vectors, images] =
            [q, image].map(|x| engine.gemm(tall.product(width), [Plain; 2], &x, &rotation));

        let scaled = engine.dgmm(tall, &vectors, Lines::Columns, &values);
        let terms = [Term::new(&images, Plain, tall), Term::new(&scaled, Plain, tall).negated()];
        let residuals = engine.column_norms(tall, Plain, &engine.geam(tall, None, &terms));
        let [own, errors] = [&values, &residuals].map(|row| engine.download(tall.real_row(), row));
        let estimates = own?
            .into_iter()
            .zip(errors?)
            .map(|(value, residual)| Estimate { value, residual })
            .collect();
        Some(Ritz { values, vectors, width, images, estimates })
    }

    /// `A`, with the eigenvalues of its first `count` pairs moved to `value`.
    fn deflated(
        &self,
        ritz: &Ritz<E::Buffer<'static>>,
        count: usize,
        value: f64,
    ) -> E::Buffer<'static> {
        let (on, first) = (&self.on, self.columns(count));
        let [vectors, images] = [&ritz.vectors, &ritz.images]
            .map(|x| move || Term::new(x, Plain, self.columns(ritz.width)));
        let left = on.engine.geam(first, None, &[vectors()]);
        let right = on.engine.geam(first, None, &[vectors().times(value), images().negated()]);
        let change =
            on.engine.gemm(on.batch.shape().product(count), [Plain, Adjoint], &left, &right);
        on.sum(&[on.term(Plain, &self.a), on.term(Plain, &change)])
    }

    /// The `locked` vectors, and then the others times the Chebyshev polynomial of this `degree`.
    fn filtered(
        &self,
        ritz: &Ritz<E::Buffer<'static>>,
        locked: usize,
        damped: Damped,
        degree: usize,
    ) -> E::Buffer<'static> {
        let (engine, centre) = (self.on.engine, damped.centre());
        let (all, active) = (self.columns(ritz.width), self.columns(ritz.width - locked));
        let deflated = (locked > 0).then(|| self.deflated(ritz, locked, centre));
        let mut current =
            engine.geam(active, None, &[Term::new(&ritz.vectors, Plain, all).cut_left(locked)]);
        let mut previous = None;
        for _ in 0..degree {
            let image = self.times(deflated.as_ref().unwrap_or(&self.a), &current, active.cols);
            let weight = if previous.is_some() { 2.0 } else { 1.0 } / damped.radius();
            let terms = [
                (Some(&current), weight * centre),
                (Some(&image), -weight),
                (previous.as_ref(), -1.0),
            ];
            let terms = terms
                .into_iter()
                .filter_map(|(x, weight)| Some(Term::new(x?, Plain, active).times(weight)));
            let next = engine.geam(active, None, &terms.collect::<Vec<_>>());
            previous = Some(std::mem::replace(&mut current, next));
        }
        if locked == 0 {
            return current;
        }
        let kept = engine.geam(self.columns(locked), None, &[Term::new(&ritz.vectors, Plain, all)]);
        let after =
            Term { corner: [0, locked.cast_signed()], ..Term::new(&current, Plain, active) };
        engine.geam(all, None, &[Term::new(&kept, Plain, self.columns(locked)), after])
    }

    /// Whether every other eigenvalue lies above the wanted Ritz values, or ties with the last.
    fn has_none_lower(&self, ritz: &Ritz<E::Buffer<'static>>, norm: f64, tolerance: f64) -> bool {
        let (on, last) = (&self.on, ritz.estimates[self.wanted - 1].value);
        let shifted = on.sum(&[
            on.term(Plain, &self.deflated(ritz, self.wanted, last + norm)),
            on.term(Plain, &on.plus_identity(&[])).times(2.0 * tolerance - last),
        ]);
        let [_, status] = on.engine.potrf(on.batch, Uplo::Lower, &shifted);
        !on.engine.may_have_failed(1, &status)
    }
}
