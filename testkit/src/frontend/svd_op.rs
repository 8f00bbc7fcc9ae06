//! The SVD and the ops that are built on it, as one call for both frameworks.

use eigencube::Sketch;

/// `atol` and `rtol`. Without them the cut-off is the default.
pub type Tolerances = Option<[f64; 2]>;

/// Each has one output, unless it says otherwise. Only `Lstsq` reads a second operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SvdOp {
    /// These three give `U`, the values as `[count, 1, k]`, and `Vᴴ`.
    Thin,
    Full,
    LowRank(usize, Sketch),
    Values,
    /// `U` and `P`.
    Polar,
    NearestOrthogonal,
    /// Of the real parts.
    NearestRotation,
    Pinv(Tolerances),
    Lstsq(Tolerances),
    /// As floats.
    Rank(Tolerances),
    Cond,
    SpectralNorm,
    NuclearNorm,
}

/// Evaluates an [`SvdOp`], as `factor_op` does. `$re` is the real part of `$a`, and `$floats` converts integers.
#[cfg(any(feature = "burn", feature = "candle"))]
macro_rules! svd_op {
    ($op:expr, $a:ident, $b:ident, $re:expr, $wrap:ident, $floats:expr, [$($by:tt)?], [$($try:tt)?]) => {{
        let one = |outcome: eigencube::Outcome<_>| Results { outputs: vec![$wrap(outcome.value)], status: outcome.status };
        let real = |value, status| Results { outputs: vec![Operand::real(value)], status };
        match $op {
            SvdOp::Thin | SvdOp::Full | SvdOp::LowRank(..) => {
                let Svd { u, values, vh, status, .. } = match $op {
                    SvdOp::Thin => $a.svd(),
                    SvdOp::LowRank(rank, sketch) => $a.svd_lowrank_with(rank, sketch),
                    _ => $a.svd_full(),
                }$($try)?;
                Results { outputs: vec![$wrap(u), Operand::real(Self::as_rows(&values)), $wrap(vh)], status }
            }
            SvdOp::Values => {
                let outcome = $a.svdvals_with_status()$($try)?;
                real(Self::as_rows(&outcome.value), outcome.status)
            }
            SvdOp::Polar => {
                let Polar { u, p, status, .. } = $a.polar()$($try)?;
                Results { outputs: vec![$wrap(u), $wrap(p)], status }
            }
            SvdOp::NearestOrthogonal => one($a.nearest_orthogonal_with_status()$($try)?),
            SvdOp::NearestRotation => {
                let outcome = $re.nearest_rotation_with_status()$($try)?;
                real(outcome.value, outcome.status)
            }
            SvdOp::Pinv(None) => one($a.pinv_with_status()$($try)?),
            SvdOp::Pinv(Some([atol, rtol])) => one($a.atol(atol).rtol(rtol).pinv_with_status()$($try)?),
            SvdOp::Lstsq(None) => one($a.lstsq_with_status($($by)? $b)$($try)?),
            SvdOp::Lstsq(Some([atol, rtol])) => one($a.rtol(rtol).atol(atol).lstsq_with_status($($by)? $b)$($try)?),
            SvdOp::Rank(tolerances) => {
                let outcome = match tolerances {
                    None => $a.matrix_rank_with_status(),
                    Some([atol, rtol]) => $a.atol(atol).rtol(rtol).matrix_rank_with_status(),
                }$($try)?;
                real($floats(outcome.value), outcome.status)
            }
            SvdOp::Cond | SvdOp::SpectralNorm | SvdOp::NuclearNorm => {
                let outcome = match $op {
                    SvdOp::Cond => $a.cond_with_status(),
                    SvdOp::SpectralNorm => $a.spectral_norm_with_status(),
                    _ => $a.nuclear_norm_with_status(),
                }$($try)?;
                real(outcome.value, outcome.status)
            }
        }
    }};
}
#[cfg(any(feature = "burn", feature = "candle"))]
pub(super) use svd_op;
