//! Turns functions into tests on each front end, device and forced plan.
//!
//! A `#[cfg]` in an expansion tests the features of the calling crate. That is eigencube, whose features have the names
//! of this crate's and turn them on.

/// A module that runs each function of its parent as a test on one front end or solver.
#[macro_export]
macro_rules! on_one {
    ($module:ident: $subject:expr; $($(#[$attribute:meta])* $test:ident),* $(,)?) => {
        mod $module {
            $(#[test]
            $(#[$attribute])*
            fn $test() {
                let subject = $subject;
                super::$test(&subject);
            })*
        }
    };
}

/// Runs each function as a test on every framework's CPU.
#[macro_export]
macro_rules! on_each_cpu {
    ($($test:ident),* $(,)?) => {
        #[cfg(feature = "burn")]
        $crate::on_one!(burn_flex: $crate::frontend::burn::Burn::flex(); $($test),*);
        #[cfg(feature = "candle")]
        $crate::on_one!(candle_cpu: $crate::frontend::candle::Candle::cpu(); $($test),*);
    };
}

/// The same on every front end and device that the features provide.
#[macro_export]
macro_rules! on_each_frontend {
    ($($test:ident),* $(,)?) => {
        $crate::on_each_cpu!($($test),*);
        #[cfg(feature = "burn-gpu")]
        $crate::on_one!(burn_gpu: $crate::frontend::burn::Burn::gpu(); $($test),*);
        #[cfg(feature = "candle-cuda")]
        $crate::on_one!(candle_cuda: $crate::frontend::candle::Candle::cuda(); $($test),*);
    };
}

/// The same on real GPUs alone.
#[macro_export]
macro_rules! on_each_gpu {
    ($($(#[$attribute:meta])* $test:ident),* $(,)?) => {
        #[cfg(any(feature = "cuda", feature = "rocm"))]
        $crate::on_one!(burn_gpu: $crate::frontend::burn::Burn::gpu(); $($(#[$attribute])* $test),*);
        #[cfg(feature = "candle-cuda")]
        $crate::on_one!(candle_cuda: $crate::frontend::candle::Candle::cuda(); $($(#[$attribute])* $test),*);
    };
}

/// Runs each function on every front end, and on the tier of large matrices at any order.
#[macro_export]
macro_rules! on_each_expm_solver {
    ($($test:ident),* $(,)?) => {
        $crate::on_each_frontend!($($test),*);
        #[cfg(feature = "burn-gpu")]
        $crate::on_one!(multi_block: $crate::gpu::ForcedExpm::multi_block(); $($test),*);
    };
}

/// Runs each function on every front end, and on the tiers that their small batches do not reach.
#[macro_export]
macro_rules! on_each_schur_solver {
    ($($test:ident),* $(,)?) => {
        $crate::on_each_frontend!($($test),*);
        #[cfg(feature = "burn-gpu")]
        $crate::on_one!(thread: $crate::gpu::ForcedSchur::thread(); $($test),*);
        #[cfg(feature = "burn-gpu")]
        $crate::on_one!(multi_block: $crate::gpu::ForcedSchur::multi_block(); $($test),*);
    };
}
