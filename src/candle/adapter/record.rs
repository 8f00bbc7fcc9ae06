//! Enters an op in Candle's graph.
//!
//! A custom op has one output. So where ours has several with a gradient, each is a child of one hidden node, whose step
//! runs the backward pass once for all.
//!
//! Candle can be told to keep the graph of a backward pass, for a second derivative. The ops of ours are then recorded in
//! turn. If they would lack terms, their results are nodes that refuse to be differentiated.

use std::sync::{Arc, OnceLock};

use candle_core::{Error, Result, Tensor};

use super::execute::{Output, execute};
use super::node::{GradSlots, hidden, node};
use crate::graph::{Backward, DynOp};
use crate::types::misuse::Misuse;

/// Runs `op` for the public `method`, and records it if an input needs a gradient.
pub(super) fn run(
    method: &'static str,
    op: &Arc<DynOp>,
    inputs: Vec<Tensor>,
) -> Result<Vec<Tensor>> {
    let mut outputs = execute(op, &inputs)?.into_iter();
    let Some(backward) = Backward::new(op, inputs[0].dims(), |input| inputs[input].track_op())
    else {
        return Ok(outputs.map(Output::detached).collect());
    };
    let parents: Vec<_> = backward.parents.iter().map(|&input| inputs[input].clone()).collect();
    let inputs = match op.is_twice_differentiable {
        true => inputs.into_iter().map(Some).collect(),
        false => backward.save(&inputs),
    };
    let call = Arc::new(Call {
        method,
        backward,
        inputs,
        outputs: OnceLock::new(),
        slots: Arc::default(),
    });
    let own = call.clone();
    let mut results = if op.differentiable == 1 {
        let output = outputs.next().expect("it has the output that is differentiable");
        vec![node(
            &parents,
            output,
            Box::new(move |node, grad| own.differentiate(node, vec![Some(grad.clone())])),
        )?]
    } else {
        let hidden =
            hidden(&parents, Box::new(move |node, _| own.differentiate(node, own.deposited()?)))?;
        let differentiable = outputs.by_ref().take(op.differentiable).enumerate();
        differentiable
            .map(|(slot, output)| call.child(&hidden, slot, output))
            .collect::<Result<_>>()?
    };
    results.extend(outputs.map(Output::detached));
    call.outputs.get_or_init(|| {
        let detached: Vec<_> = results.iter().map(Tensor::detach).collect();
        let stand_ins = std::iter::repeat_n(&detached[0], call.inputs.len());
        call.backward.save(stand_ins.chain(&detached)).split_off(call.inputs.len())
    });
    Ok(results)
}

struct Call {
    method: &'static str,
    backward: Backward,
    /// Those that the backward pass reads, or all if it has a derivative, which may flow to any.
    inputs: Vec<Option<Tensor>>,
    /// Those that the backward pass reads. They are detached, or else they and this would own each other.
    outputs: OnceLock<Vec<Option<Tensor>>>,
    /// Gradients, each with the number of its output.
    slots: Arc<GradSlots<(usize, Tensor)>>,
}

impl Call {
    fn child(&self, hidden: &Tensor, slot: usize, output: Output) -> Result<Tensor> {
        let (slots, parent) = (self.slots.clone(), hidden.clone());
        let deposit = move |_: &Tensor, grad: &Tensor| {
            Ok(vec![slots.deposit(&parent, (slot, grad.clone()))?])
        };
        node(std::slice::from_ref(hidden), output, Box::new(deposit))
    }

    /// The gradient of each output. In a second derivative, an output has a second child.
    fn deposited(&self) -> Result<Vec<Option<Tensor>>> {
        let mut grads = vec![None::<Tensor>; self.backward.op.differentiable];
        for (slot, grad) in self.slots.take() {
            grads[slot] = Some(grads[slot].as_ref().map_or(Ok(grad.clone()), |sum| sum + grad)?);
        }
        Ok(grads)
    }

    /// The step of the op's `own` node, which is hidden or is its one differentiable output.
    fn differentiate(&self, own: &Tensor, grads: Vec<Option<Tensor>>) -> Result<Vec<Tensor>> {
        let (op, method) = (&self.backward.op, self.method);
        let mut outputs = self.outputs.get().expect("the forward pass has ended").clone();
        let is_recorded = keeps_graph() && op.is_twice_differentiable;
        if is_recorded {
            for (slot, output) in outputs.iter_mut().enumerate().take(op.differentiable) {
                let tracked = |output: &Tensor| match op.differentiable {
                    1 => Ok(own.clone()),
                    _ => self.child(own, slot, Output::of(output)?),
                };
                *output = output.as_ref().map(tracked).transpose()?;
            }
        }
        let saved = self.inputs.iter().cloned().chain(outputs).collect();
        let zeros = |dims, like: &Tensor| Tensor::zeros(dims, like.dtype(), like.device());
        let gradients =
            self.backward.run(saved, grads.clone(), zeros, |step, inputs| match is_recorded {
                true => run(method, step, inputs),
                false => Ok(execute(step, &inputs)?.into_iter().map(Output::detached).collect()),
            })?;
        if is_recorded || !keeps_graph() {
            return Ok(gradients);
        }
        // Whatever a gradient depends on, its own node does too, and so is reached wherever it would lack a term.
        let parents: Vec<_> = grads.into_iter().flatten().chain([own.clone()]).collect();
        let refuse = move |_: &Tensor, _: &Tensor| {
            Err(Error::msg(format!("{method}: {}", Misuse::SecondDerivative)))
        };
        gradients
            .iter()
            .map(|gradient| node(&parents, Output::of(gradient)?, Box::new(refuse)))
            .collect()
    }
}

/// Candle's own switch, which it does not expose.
pub(crate) fn keeps_graph() -> bool {
    std::env::var("CANDLE_GRAD_DO_NOT_DETACH").is_ok_and(|value| !["", "0"].contains(&&*value))
}
