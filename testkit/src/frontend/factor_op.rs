//! Cholesky, LU, QR and triangular views, as one call for both frameworks.

use eigencube::Uplo;

/// The way to the factors that a solve or an inverse uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Via {
    /// The method of the matrices themselves.
    Direct,
    Lu,
    Cholesky(Uplo),
    Triangular(Uplo),
    UnitTriangular(Uplo),
}

/// Each has one output, unless it says otherwise. Only the solves read a second operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FactorOp {
    Cholesky(Uplo),
    Solve(Via),
    SolveAdjoint,
    SolveRight(Uplo),
    Inv(Via),
    /// These three go through an `Lu` unless they are direct.
    Det(Via),
    /// The sign and the logarithm.
    Slogdet(Via),
    Rcond(Via),
    Logdet,
    /// `L` and `U`.
    Unpack,
    /// `[count, 1, m]`, with the status of the `Lu`.
    Permutation,
    /// `Q` and `R`.
    Qr,
    QrFull,
}

/// Evaluates a [`FactorOp`] on the crate's own matrices `$a` and `$b`. `$wrap` makes an operand of such matrices, and `$rows`
/// one of a permutation. For a framework that borrows operands and returns errors, `$by` is `&` and `$try` is `?`.
#[cfg(any(feature = "burn", feature = "candle"))]
macro_rules! factor_op {
    ($op:expr, $a:ident, $b:ident, $wrap:ident, $rows:expr, [$($by:tt)?], [$($try:tt)?]) => {{
        let one = |outcome: eigencube::Outcome<_>| Results { outputs: vec![$wrap(outcome.value)], status: outcome.status };
        match $op {
            FactorOp::Cholesky(uplo) => {
                let Cholesky { l, status, .. } = $a.hermitian(uplo)$($try)?.cholesky()$($try)?;
                Results { outputs: vec![$wrap(l)], status }
            }
            FactorOp::Solve(Via::Direct) => one($a.solve_with_status($($by)? $b)$($try)?),
            FactorOp::Solve(Via::Lu) => one($a.lu()$($try)?.solve_with_status($($by)? $b)$($try)?),
            FactorOp::Solve(Via::Cholesky(uplo)) => {
                one($a.hermitian(uplo)$($try)?.cholesky()$($try)?.solve_with_status($($by)? $b)$($try)?)
            }
            FactorOp::Solve(Via::Triangular(uplo)) => one($a.triangular(uplo)$($try)?.solve_with_status($($by)? $b)$($try)?),
            FactorOp::Solve(Via::UnitTriangular(uplo)) => {
                one($a.triangular(uplo)$($try)?.unit().solve_with_status($($by)? $b)$($try)?)
            }
            FactorOp::SolveAdjoint => one($a.lu()$($try)?.solve_adjoint_with_status($($by)? $b)$($try)?),
            FactorOp::SolveRight(uplo) => one($a.triangular(uplo)$($try)?.solve_right_with_status($($by)? $b)$($try)?),
            FactorOp::Inv(Via::Direct) => one($a.inv_with_status()$($try)?),
            FactorOp::Inv(Via::Lu) => one($a.lu()$($try)?.inv_with_status()$($try)?),
            FactorOp::Inv(Via::Cholesky(uplo)) => one($a.hermitian(uplo)$($try)?.cholesky()$($try)?.inv_with_status()$($try)?),
            FactorOp::Inv(Via::Triangular(uplo)) => one($a.triangular(uplo)$($try)?.inv_with_status()$($try)?),
            FactorOp::Inv(Via::UnitTriangular(uplo)) => one($a.triangular(uplo)$($try)?.unit().inv_with_status()$($try)?),
            FactorOp::Det(Via::Direct) => one($a.det_with_status()$($try)?),
            FactorOp::Det(_) => one($a.lu()$($try)?.det_with_status()$($try)?),
            FactorOp::Slogdet(via) => {
                let eigencube::Outcome { value: (sign, log), status, .. } = match via {
                    Via::Direct => $a.slogdet_with_status()$($try)?,
                    _ => $a.lu()$($try)?.slogdet_with_status()$($try)?,
                };
                Results { outputs: vec![$wrap(sign), Operand::real(log)], status }
            }
            FactorOp::Rcond(_) | FactorOp::Logdet => {
                let eigencube::Outcome { value, status, .. } = match $op {
                    FactorOp::Logdet => $a.cholesky()$($try)?.logdet_with_status()$($try)?,
                    FactorOp::Rcond(Via::Direct) => $a.rcond_with_status()$($try)?,
                    _ => $a.lu()$($try)?.rcond_with_status()$($try)?,
                };
                Results { outputs: vec![Operand::real(value)], status }
            }
            FactorOp::Unpack => {
                let LuParts { l, u, status, .. } = $a.lu()$($try)?.unpack()$($try)?;
                Results { outputs: vec![$wrap(l), $wrap(u)], status }
            }
            FactorOp::Permutation => {
                let lu = $a.lu()$($try)?;
                Results { outputs: vec![Operand::real($rows(lu.unpack()$($try)?.permutation))], status: lu.status }
            }
            FactorOp::Qr | FactorOp::QrFull => {
                let Qr { q, r, status, .. } = if $op == FactorOp::Qr { $a.qr() } else { $a.qr_full() }$($try)?;
                Results { outputs: vec![$wrap(q), $wrap(r)], status }
            }
        }
    }};
}
#[cfg(any(feature = "burn", feature = "candle"))]
pub(super) use factor_op;
