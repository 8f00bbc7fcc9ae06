//! The instructions of NVIDIA's tensor cores, for devices whose [limits](super::Limits::tensor_cores) have them.
//!
//! A plane adds the product of 16 rows and 8 columns to its sums. Lane `4g + t` supplies parts of the rows `g` and `g + 8` and of
//! column `g`, and `t` says which steps of the inner dimension those are. Its four sums are the columns `2t` and `2t + 1` of row
//! `g`, and then of row `g + 8`.

use cubecl::frontend::ReadValue;
use cubecl::intrinsic;
use cubecl::ir::prelude::Value;
use cubecl::prelude::*;

pub(crate) type Quad<T> = Vector<T, Const<4>>;
pub(crate) type Pair<T> = Vector<T, Const<2>>;

#[cube]
pub(crate) fn pair<T: Scalar>(first: T, second: T) -> Pair<T> {
    let mut pair = Pair::<T>::new(first);
    pair.insert(1usize, second);
    pair
}

#[cube]
pub(crate) fn quad<T: Scalar>(first: T, second: T, third: T, fourth: T) -> Quad<T> {
    let mut quad = Quad::<T>::new(first);
    quad.insert(1usize, second);
    quad.insert(2usize, third);
    quad.insert(3usize, fourth);
    quad
}

/// 4 steps in f64, each rounded as a fused multiply-add is.
#[cube]
#[allow(unused_variables)]
pub(crate) fn mma_f64<F: Scalar>(rows: Pair<F>, col: F, sums: Quad<F>) -> Quad<F> {
    intrinsic!(|scope| {
        let inputs = vec![rows.read_value(scope), col.read_value(scope), sums.read_value(scope)];
        let text = "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 $0, $1, {$2}, $3;";
        ptx::<Quad<F>>(scope, text, inputs).into()
    })
}

/// 16 steps in f16, two in each word. The words of `rows` are those of `g`, `g + 8`, `g` and `g + 8`. Products are exact, and their sum is
/// truncated.
#[cube]
#[allow(unused_variables)]
pub(crate) fn mma_f16(rows: Quad<u32>, col: Pair<u32>, sums: Quad<f32>) -> Quad<f32> {
    intrinsic!(|scope| {
        let inputs = vec![rows.read_value(scope), col.read_value(scope), sums.read_value(scope)];
        let text = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 $0, $1, $2, $3;";
        ptx::<Quad<f32>>(scope, text, inputs).into()
    })
}

/// The nearest f16.
#[cube]
#[allow(unused_variables)]
pub(crate) fn round_to_f16(x: f32) -> f32 {
    intrinsic!(|scope| {
        let text = "{ .reg .b16 half; cvt.rn.f16.f32 half, $1; cvt.f32.f16 $0, half; }";
        ptx::<f32>(scope, text, vec![x.read_value(scope)]).into()
    })
}

/// The nearest two f16, in one word.
#[cube]
#[allow(unused_variables)]
pub(crate) fn pack_f16(low: f32, high: f32) -> u32 {
    intrinsic!(|scope| {
        let inputs = vec![high.read_value(scope), low.read_value(scope)];
        ptx::<u32>(scope, "cvt.rn.f16x2.f32 $0, $1, $2;", inputs).into()
    })
}

#[cfg(feature = "ptx")]
fn ptx<T: CubePrimitive>(scope: &Scope, text: &str, inputs: Vec<Value>) -> Value {
    super::ptx::instruction(scope, text, T::__expand_as_type(scope), inputs)
}

#[cfg(not(feature = "ptx"))]
fn ptx<T: CubePrimitive>(_: &Scope, _: &str, _: Vec<Value>) -> Value {
    unreachable!("no device has tensor cores for {} in this build", std::any::type_name::<T>())
}
