//! The steps that belong to one op, and that an engine runs in one pass over memory where it can.

pub(crate) mod eigh;
pub(crate) mod expm;
pub(crate) mod factored;
pub(crate) mod hermitian;
pub(crate) mod ldl;
pub(crate) mod pencil;
pub(crate) mod riccati;
pub(crate) mod schur;
pub(crate) mod second_order;
pub(crate) mod svd;
pub(crate) mod triangular;

use self::eigh::EighSteps;
use self::expm::ExpmSteps;
use self::factored::FactoredSteps;
use self::hermitian::HermitianSteps;
use self::ldl::LdlSteps;
use self::pencil::PencilSteps;
use self::riccati::RiccatiSteps;
use self::schur::SchurSteps;
use self::second_order::SecondOrderSteps;
use self::svd::SvdSteps;
use self::triangular::TriangularSteps;

pub(crate) trait Fused:
    EighSteps
    + ExpmSteps
    + FactoredSteps
    + HermitianSteps
    + LdlSteps
    + PencilSteps
    + RiccatiSteps
    + SchurSteps
    + SecondOrderSteps
    + SvdSteps
    + TriangularSteps
{
}

impl<E> Fused for E where
    E: EighSteps
        + ExpmSteps
        + FactoredSteps
        + HermitianSteps
        + LdlSteps
        + PencilSteps
        + RiccatiSteps
        + SchurSteps
        + SecondOrderSteps
        + SvdSteps
        + TriangularSteps
{
}
