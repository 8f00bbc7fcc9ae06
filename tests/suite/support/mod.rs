pub mod cases;
pub mod dense;
#[cfg(feature = "burn-gpu")]
pub mod gpu;
pub mod judge;
pub mod samples;
pub mod subject;
pub mod tensors;

/// Runs each `fn(Device)` as a test on Flex and, with a GPU feature, on the GPU.
macro_rules! on_each_device {
    ($($test:ident),* $(,)?) => {
        mod flex {
            $(#[test]
            fn $test() {
                super::$test(burn::tensor::Device::flex());
            })*
        }

        #[cfg(feature = "burn-gpu")]
        mod gpu {
            $(#[test]
            fn $test() {
                super::$test(crate::support::gpu::device());
            })*
        }
    };
}
pub(crate) use on_each_device;
