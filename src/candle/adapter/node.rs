//! Nodes of Candle's graph for results that are already computed, and a way to pass gradients between them.

use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, ThreadId};

use candle_core::{
    CpuStorage, CudaStorage, CustomOp1, CustomOp2, CustomOp3, Layout, Result, Shape, Storage,
    Tensor,
};

use super::execute::Output;

const NEVER_POISONED: &str = "nothing panics while it holds the lock";

/// From a node and its gradient to the gradient of each parent.
type Backward = Box<dyn Fn(&Tensor, &Tensor) -> Result<Vec<Tensor>> + Send + Sync>;

/// `output` as a function of one or more `parents`.
pub(super) fn node(parents: &[Tensor], output: Output, backward: Backward) -> Result<Tensor> {
    let custom = |output, backward| Custom { output: Mutex::new(Some(output)), backward };
    match parents {
        [] => unreachable!("a node has a parent"),
        [first] => first.apply_op1(custom(output, backward)),
        [first, second] => first.apply_op2(second, custom(output, backward)),
        [first, second, third] => first.apply_op3(second, third, custom(output, backward)),
        // A custom op takes no more, so a hidden node stands for the rest.
        [first, second, rest @ ..] => {
            let slots = Arc::new(GradSlots::<Vec<Tensor>>::default());
            let taken = slots.clone();
            let hidden = hidden(rest, Box::new(move |_, _| Ok(taken.take().concat())))?;
            let parents = [first, second, &hidden].map(Tensor::clone);
            let backward = move |node: &Tensor, grad: &Tensor| {
                let mut gradients = backward(node, grad)?;
                let rest = slots.deposit(&hidden, gradients.split_off(2))?;
                Ok([gradients, vec![rest]].concat())
            };
            node(&parents, output, Box::new(backward))
        }
    }
}

/// A node whose value and gradient mean nothing. It runs after its children, which leave their gradients in [`GradSlots`].
pub(super) fn hidden(parents: &[Tensor], backward: Backward) -> Result<Tensor> {
    let zero = Tensor::zeros((), parents[0].dtype(), parents[0].device())?;
    node(parents, Output::of(&zero)?, backward)
}

/// What the children of a [`hidden`] node leave for it, in the backward pass of each thread.
pub(super) struct GradSlots<T>(Mutex<Vec<(ThreadId, Weak<T>)>>);

impl<T> Default for GradSlots<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone + Send + Sync + 'static> GradSlots<T> {
    /// Returns the gradient to give the `hidden` node. That owns the deposit, so a pass that ends in an error leaves
    /// nothing behind for the next.
    pub fn deposit(&self, hidden: &Tensor, deposit: T) -> Result<Tensor> {
        let owned = Arc::new(deposit);
        let mut slots = self.0.lock().expect(NEVER_POISONED);
        slots.retain(|(_, deposit)| deposit.strong_count() > 0);
        slots.push((thread::current().id(), Arc::downgrade(&owned)));
        drop(slots);
        let backward = move |_: &Tensor, _: &Tensor| {
            let _owned = &owned;
            unreachable!("no gradient is computed from that of a hidden node")
        };
        node(std::slice::from_ref(hidden), Output::of(hidden)?, Box::new(backward))
    }

    pub fn take(&self) -> Vec<T> {
        let (own, mut slots) = (thread::current().id(), self.0.lock().expect(NEVER_POISONED));
        let deposits = slots.extract_if(.., |(thread, _)| *thread == own);
        deposits.filter_map(|(_, deposit)| deposit.upgrade()).map(Arc::unwrap_or_clone).collect()
    }
}

/// A custom op whose forward pass only hands over the storage.
struct Custom {
    output: Mutex<Option<Output>>,
    backward: Backward,
}

impl Custom {
    fn take(&self) -> (Storage, Shape) {
        let output = self.output.lock().expect(NEVER_POISONED).take();
        let Output { storage, shape } = output.expect("Candle runs a node forward once");
        (storage, shape)
    }

    fn gradients<const N: usize>(
        &self,
        node: &Tensor,
        grad: &Tensor,
    ) -> Result<[Option<Tensor>; N]> {
        let mut gradients = (self.backward)(node, grad)?.into_iter();
        Ok(std::array::from_fn(|_| gradients.next()))
    }
}

/// Candle has a trait for each number of parents.
macro_rules! custom_op {
    ($trait:ident($($parent:ident),*) -> $gradients:ty, $convert:expr) => {
        #[allow(unused_variables)]
        impl $trait for Custom {
            fn name(&self) -> &'static str {
                "eigencube"
            }

            fn cpu_fwd(&self, $($parent: &CpuStorage, _: &Layout),*) -> Result<(CpuStorage, Shape)> {
                let (Storage::Cpu(storage), shape) = self.take() else { unreachable!("it is on the device of its parents") };
                Ok((storage, shape))
            }

            fn cuda_fwd(&self, $($parent: &CudaStorage, _: &Layout),*) -> Result<(CudaStorage, Shape)> {
                let (Storage::Cuda(storage), shape) = self.take() else { unreachable!("it is on the device of its parents") };
                Ok((storage, shape))
            }

            fn bwd(&self, $($parent: &Tensor,)* node: &Tensor, grad: &Tensor) -> Result<$gradients> {
                self.gradients(node, grad).map($convert)
            }
        }
    };
}

custom_op!(CustomOp1(first) -> Option<Tensor>, |[only]| only);
custom_op!(CustomOp2(first, second) -> (Option<Tensor>, Option<Tensor>), |[a, b]| (a, b));
custom_op!(CustomOp3(first, second, third) -> (Option<Tensor>, Option<Tensor>, Option<Tensor>), |[a, b, c]| (a, b, c));
