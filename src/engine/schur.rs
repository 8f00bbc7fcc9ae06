//! The primitives of `A = Z T Zᴴ`.
//!
//! A real `T` keeps each conjugate pair as a block `[[a, b], [c, a]]` with `bc < 0` and `|b| ≥ |c|`.

use super::ties::Ties;
use super::{Batch, Buffers};

/// Where a function has a principal value. An eigenvalue counts as on a cut or a pole if its own rounding error
/// reaches that far. One that a permutation isolates has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Domain {
    Everywhere,
    /// Cut along the negative axis. Zero is allowed if it is semisimple, and comes last in `T`, exactly.
    Root,
    /// The same cut, with a pole at zero.
    Logarithm,
    /// Cut along the imaginary axis.
    Sign,
}

/// General matrices to decompose.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Problem {
    pub batch: Batch,
    /// The largest finite number of the dtype that the caller will round results to.
    pub largest_value: f64,
    /// The ε of that dtype, which the matrices came in.
    pub stored_epsilon: f64,
}

impl Problem {
    /// For a form that is never rounded to the caller's dtype.
    pub fn intermediate(self) -> Self {
        Self { largest_value: self.batch.dtype.precision.largest(), ..self }
    }

    /// An eigenvalue may be moved by this times its scale, onto the negative axis or from there to zero. The null
    /// space of a product of covariances is oblique, which magnifies rounding.
    pub fn lenience(self) -> f64 {
        self.batch.dtype.precision.epsilon().powf(2.0 / 3.0).max(self.stored_epsilon)
    }
}

/// The form of `D⁻¹ A D`, for a diagonal `D` of powers of two.
pub(crate) struct Balanced<B> {
    pub t: B,
    pub z: B,
    /// log₂ of `D`, as integers.
    pub tilts: B,
    /// The [scale](super::Engine::eigenvalue_scales) of each eigenvalue, or zero if it is exact.
    pub scales: B,
}

/// What [`eig`](SchurEngine::eig) does beyond finding the eigenvalues.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    /// Unless it does, the eigenvalues of a Schur form keep their order.
    pub balances: bool,
    /// A matrix whose vectors a balance spoils is decomposed again without it.
    pub with_vectors: bool,
    /// Keeps the form that the results came from.
    pub with_form: bool,
}

/// The real and imaginary parts of each result, and the codes.
pub(crate) struct Eigen<B> {
    pub values: [B; 2],
    pub vectors: Option<[B; 2]>,
    pub form: Option<Balanced<B>>,
    pub codes: B,
}

/// What becomes of a `C`, given the form `T` and the scales of its eigenvalues.
pub(crate) enum Skew<'a, B> {
    /// `Cᴴ − C`, with zero for each entry that is rounding error beside the `levels` of its row and column.
    WithoutNoise { levels: &'a B },
    /// For such a real `C`: a diagonal matrix with `−Cᵢⱼ / 2(Tᵢⱼ + Tⱼᵢ)` in each line `i` that shares a block with a
    /// line `j`, or zero where that divisor is a tie.
    Twists,
}

pub(crate) trait SchurEngine: Buffers {
    /// `T`, `Z` and the codes. The largest entry in each column of `Z` is real and positive.
    fn schur(&self, problem: Problem, a: &Self::Buffer<'_>) -> [Self::Buffer<'static>; 3];

    /// A form for a function, and the codes. A matrix with an eigenvalue outside the `domain` fails.
    fn balanced_schur(
        &self,
        problem: Problem,
        a: &Self::Buffer<'_>,
        domain: Domain,
    ) -> (Balanced<Self::Buffer<'static>>, Self::Buffer<'static>);

    /// `T`, `Z` and the codes from such a `form`, with the blocks first that have a line whose `chosen` word is not zero.
    fn reorder(
        &self,
        problem: Problem,
        form: [&Self::Buffer<'_>; 3],
        chosen: &Self::Buffer<'_>,
    ) -> [Self::Buffer<'static>; 3];

    /// `D Z M Zᴴ D⁻¹`, [screened](super::dense::DenseEngine::screen_results).
    fn similarity(
        &self,
        problem: Problem,
        form: &Balanced<Self::Buffer<'static>>,
        m: Self::Buffer<'static>,
        codes: &Self::Buffer<'_>,
    ) -> [Self::Buffer<'static>; 2];

    fn eig(
        &self,
        problem: Problem,
        a: &Self::Buffer<'_>,
        request: Request,
    ) -> Eigen<Self::Buffer<'static>>;

    /// The modulus of each eigenvalue of a form.
    fn moduli(&self, batch: Batch, t: &Self::Buffer<'_>) -> Self::Buffer<'static>;

    /// Diagonal matrices, with a one for each eigenvalue of a form that is exactly zero.
    fn null_lines(&self, batch: Batch, t: &Self::Buffer<'_>) -> Self::Buffer<'static>;

    fn skew(
        &self,
        batch: Batch,
        t: &Self::Buffer<'_>,
        c_and_scales: [&Self::Buffer<'static>; 2],
        ties: Ties,
        step: Skew<Self::Buffer<'static>>,
    ) -> Self::Buffer<'static>;

    /// The gradients of complex eigenvectors, without the parts that only change a column's length or the phase of its
    /// largest entry. Each column of the result is orthogonal to its vector.
    fn project_vector_grads(
        &self,
        batch: Batch,
        vectors_and_grads: [&Self::Buffer<'static>; 2],
    ) -> Self::Buffer<'static>;
}
