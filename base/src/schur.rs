//! `A = Z T Zᴴ`, and the eigenvectors that come from it.
//!
//! A real `T` keeps each conjugate pair as a block `[[a, b], [c, a]]` with `bc < 0` and `|b| ≥ |c|`.

/// Where a function has a principal value. An eigenvalue counts as on a cut or a pole if its own rounding error
/// reaches that far. One that a permutation isolates has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    Everywhere,
    /// Cut along the negative axis. Zero is allowed if it is semisimple, and comes last in `T`, exactly.
    Root,
    /// The same cut, with a pole at zero.
    Logarithm,
    /// Cut along the imaginary axis.
    Sign,
}

/// Half of the complex plane. The stable eigenvalues have a modulus of at most 1, or else a negative real part.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Region {
    pub by_modulus: bool,
    pub is_stable: bool,
}

/// What `eig` does beyond finding the eigenvalues.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Unless it does, the eigenvalues of a Schur form keep their order.
    pub balances: bool,
    /// A matrix whose vectors a balance spoils is decomposed again without it.
    pub with_vectors: bool,
    /// Keeps the Schur form that the results came from.
    pub with_form: bool,
}

/// Balancing, here and in `expm`, rescales an index once the largest entries of its row and its column differ by this
/// many octaves.
pub const LEAST_IMBALANCE: i32 = 4;
pub const MAX_BALANCE_SWEEPS: usize = 24;

/// QR sweeps without a deflation, between exceptional shifts.
pub const EXCEPTIONAL_PERIOD: usize = 10;
/// After this many such sweeps, a subdiagonal entry need only be small beside the whole matrix.
pub const NORMWISE_DEFLATION_SWEEPS: usize = 24;

/// A swap of two blocks may drop this many roundings of their largest entry.
pub const DROPPED_ROUNDINGS: f64 = 32.0;

/// The roundings that a form may be in error by.
pub const FORM_ROUNDINGS: f64 = 4.0;
/// An eigenvalue is *near zero* within this many times its error.
pub const NEAR_ZERO_ERRORS: f64 = 16.0;
/// Under this share of the matrix's size, the scale of an eigenvalue is checked against the matrix itself.
pub const DOUBTFUL_SHARE: f64 = 1.0 / 16.0;

/// An eigenvector is scaled down before an entry exceeds 2 to this power.
pub const HEADROOM: i32 = 10;
/// Roundings of an eigenvalue's scale within which a gap and a coupling are both noise.
pub const NOISE_ROUNDINGS: f64 = 16.0;
/// The largest residual of a vector that was found under a balance, over `ε√n` times the largest entry.
pub const MAX_RESIDUAL: f64 = 16.0;
