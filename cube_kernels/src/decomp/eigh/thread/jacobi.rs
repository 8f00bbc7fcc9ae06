//! Cyclic Jacobi on a matrix in one unit's registers.
//!
//! Golub and Van Loan, *Matrix Computations*, 4th ed., §8.5. The stopping rule is from Demmel and
//! Veselić, "Jacobi's method is more accurate than QR", SIMAX 13 (1992).

use cubecl::prelude::*;

use crate::decomp::eigh::rotation::rotated;
use crate::scalar::*;

/// Convergence is quadratic: order 8 takes about six sweeps.
const MAX_SWEEPS: usize = 30;

/// Sweeps until the lower triangle of `a` is diagonal, and says whether it got there.
#[cube]
pub(super) fn diagonalize<F: Real, N: Size>(
    a: &mut Array<Entry<F, N>>,
    v: &mut Array<Entry<F, N>>,
    #[comptime] n: usize,
    #[comptime] with_vectors: bool,
) -> bool {
    let pairs = comptime![round_robin(n)];
    let mut converged = is_diagonal(&*a, n);
    let mut sweeps = 0usize;
    while !converged && sweeps < MAX_SWEEPS {
        #[unroll]
        for pair in 0..pairs.len() {
            rotate(a, v, comptime![pairs[pair].0], comptime![pairs[pair].1], n, with_vectors);
        }
        converged = is_diagonal(&*a, n);
        sweeps += 1;
    }
    converged
}

/// Every pair `p < q`, in rounds of disjoint pairs, whose angles can be computed side by side.
fn round_robin(n: usize) -> Vec<(usize, usize)> {
    let mut pairs: Vec<_> = (0..n).flat_map(|q| (0..q).map(move |p| (p, q))).collect();
    // With an odd number of rounds, index r has no partner in round 2r. An even order gives it the
    // last index.
    let rounds = (n - 1) | 1;
    pairs.sort_by_key(|&(p, q)| if q == rounds { 2 * p } else { p + q } % rounds);
    pairs
}

#[cube]
fn is_diagonal<F: Real, N: Size>(a: &Array<Entry<F, N>>, #[comptime] n: usize) -> bool {
    let mut excess = F::new(0.0);
    #[unroll]
    for q in 0..n {
        let allowed = re(a[q * n + q]).abs() * epsilon::<F>() * epsilon::<F>();
        #[unroll]
        for p in 0..q {
            excess = max(excess, fma(-allowed, re(a[p * n + p]).abs(), norm_sqr(a[q * n + p])));
        }
    }
    excess <= negligible_square::<F>()
}

/// Zeroes entry (q, p) by the smaller of the two rotations that do so.
#[cube]
fn rotate<F: Real, N: Size>(
    a: &mut Array<Entry<F, N>>,
    v: &mut Array<Entry<F, N>>,
    #[comptime] p: usize,
    #[comptime] q: usize,
    #[comptime] n: usize,
    #[comptime] with_vectors: bool,
) {
    let coupling = conj(a[q * n + p]);
    let coupling_sqr = norm_sqr(coupling);
    let half_gap = (re(a[q * n + q]) - re(a[p * n + p])) * F::new(0.5);
    // The floor keeps the radius from underflowing, and gives a zero block the identity.
    let gap_size = max(half_gap.abs(), below_negligible::<F>());
    let inverse_radius = inverse_sqrt::<F>(fma(gap_size, gap_size, coupling_sqr));
    // From cos 2θ = gap / radius. Every sum has terms of one sign, so nothing cancels.
    let cos_sqr = fma(gap_size * F::new(0.5), inverse_radius, F::new(0.5));
    let secant = inverse_sqrt::<F>(cos_sqr);
    let cos = cos_sqr * secant;
    let sin_per_coupling = times_sign::<F>(F::new(0.5), half_gap) * inverse_radius * secant;
    let sin = scaled(coupling, sin_per_coupling);
    let shift = from_real::<F, N>(coupling_sqr * sin_per_coupling * secant);

    a[p * n + p] -= shift;
    a[q * n + q] += shift;
    a[q * n + p] = zero::<F, N>();
    #[unroll]
    for k in 0..n {
        if comptime![k != p && k != q] {
            let (x, y) = rotated(get(&*a, k, p, n), get(&*a, k, q, n), cos, sin);
            set(a, k, p, x, n);
            set(a, k, q, y, n);
        }
        if with_vectors {
            let (x, y) = rotated(v[k * n + p], v[k * n + q], cos, sin);
            v[k * n + p] = x;
            v[k * n + q] = y;
        }
    }
}

/// Any entry of the Hermitian matrix whose lower triangle `a` holds.
#[cube]
fn get<F: Real, N: Size>(
    a: &Array<Entry<F, N>>,
    #[comptime] i: usize,
    #[comptime] j: usize,
    #[comptime] n: usize,
) -> Entry<F, N> {
    if i >= j { a[i * n + j] } else { conj(a[j * n + i]) }
}

#[cube]
fn set<F: Real, N: Size>(
    a: &mut Array<Entry<F, N>>,
    #[comptime] i: usize,
    #[comptime] j: usize,
    entry: Entry<F, N>,
    #[comptime] n: usize,
) {
    if i >= j {
        a[i * n + j] = entry;
    } else {
        a[j * n + i] = conj(entry);
    }
}

#[cfg(test)]
mod tests {
    use super::round_robin;

    #[test]
    fn rounds_hold_disjoint_pairs() {
        for n in 2..=8 {
            let pairs = round_robin(n);
            assert_eq!(pairs.len(), n * (n - 1) / 2);
            for round in pairs.chunks(n / 2) {
                let touched = round.iter().fold(0u32, |mask, (p, q)| mask | 1 << p | 1 << q);
                assert_eq!(touched.count_ones() as usize, 2 * round.len(), "order {n}: {round:?}");
            }
        }
    }
}
