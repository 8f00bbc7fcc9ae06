//! Works out what a backward pass needs, and runs it on any framework's tensors.

use std::sync::Arc;

use super::op::{DynOp, Graph, Step, Value};
use super::role::Role;

/// The backward pass of one call of an op.
#[derive(Clone, Debug)]
pub(crate) struct Backward {
    pub op: Arc<DynOp>,
    /// The inputs that get a gradient.
    pub parents: Vec<usize>,
    /// For each input and then each output, whether the pass reads it.
    is_saved: Vec<bool>,
    /// Of the first input.
    dims: Vec<usize>,
}

impl Backward {
    /// For a call whose first input has these `dims`. It is nothing if no tracked input has a gradient.
    pub fn new(
        op: &Arc<DynOp>,
        dims: &[usize],
        is_tracked: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        if op.differentiable == 0 || !(0..op.inputs.len()).any(&is_tracked) {
            return None;
        }
        let mut graph = Graph::default();
        let gradients = op.vjp(&mut graph);
        let parents: Vec<_> = (0..gradients.len())
            .filter(|&input| gradients[input].is_some() && is_tracked(input))
            .collect();
        let mut is_saved = prune(&mut graph, &gradients, &parents);
        is_saved.truncate(op.inputs.len() + op.outputs.len());
        (!parents.is_empty()).then(|| Self { op: op.clone(), parents, is_saved, dims: dims.into() })
    }

    /// Of the inputs and then the outputs, those that [`run`](Self::run) needs.
    pub fn save<'a, T: Clone + 'a>(
        &self,
        tensors: impl IntoIterator<Item = &'a T>,
    ) -> Vec<Option<T>> {
        let kept = |(tensor, &is_saved): (&T, &bool)| is_saved.then(|| tensor.clone());
        tensors.into_iter().zip(&self.is_saved).map(kept).collect()
    }

    /// The gradient of each of the [`parents`](Self::parents), from the `grads` of those differentiable outputs that
    /// have one. `zeros` makes a tensor of some shape that is otherwise like another, and `apply` runs an op.
    pub fn run<T: Clone, Error>(
        &self,
        saved: Vec<Option<T>>,
        grads: Vec<Option<T>>,
        zeros: impl Fn(Vec<usize>, &T) -> Result<T, Error>,
        apply: impl Fn(&Arc<DynOp>, Vec<T>) -> Result<Vec<T>, Error>,
    ) -> Result<Vec<T>, Error> {
        let (first_grad, given) = (saved.len(), grads.iter().flatten().next().cloned());
        let missing = (0..grads.len()).filter(|&output| grads[output].is_none());
        let mut graph = Graph {
            zeros: missing.map(|output| Value(first_grad + output)).collect(),
            ..Graph::default()
        };
        let gradients = self.op.vjp(&mut graph);
        let is_read = prune(&mut graph, &gradients, &self.parents);

        let mut values: Vec<_> = saved.into_iter().chain(grads).collect();
        values.resize(graph.len, None);
        for Value(at) in graph.zeros.into_iter().filter(|zero| is_read[zero.0]) {
            let like = given.as_ref().expect("some output has a gradient");
            values[at] = Some(zeros(self.op.outputs[at - first_grad].dims(&self.dims), like)?);
        }
        for Step { op, inputs, outputs } in graph.steps {
            // Nothing reads a source, so any tensor can stand in for one that was not saved.
            let tensor = |(input, &role): (&Value, &Role)| {
                let stand_in = given.as_ref().filter(|_| role == Role::Source);
                values[input.0].as_ref().or(stand_in).expect("what a pass reads was saved").clone()
            };
            let results = apply(&op, inputs.iter().zip(&op.inputs).map(tensor).collect())?;
            for (Value(at), result) in outputs.into_iter().zip(results) {
                values[at] = Some(result);
            }
        }
        let gradient = |&input: &usize| gradients[input].and_then(|Value(at)| values[at].clone());
        Ok(self
            .parents
            .iter()
            .map(|input| gradient(input).expect("every pass gives the same gradients"))
            .collect())
    }
}

/// Drops the steps that the `gradients` of the `parents` do not need. Returns whether each value is then read.
fn prune(graph: &mut Graph, gradients: &[Option<Value>], parents: &[usize]) -> Vec<bool> {
    let mut is_read = vec![false; graph.len];
    for Value(at) in parents.iter().filter_map(|&input| gradients[input]) {
        is_read[at] = true;
    }
    graph.steps.reverse();
    graph.steps.retain(|Step { op, inputs, outputs }| {
        let is_needed = outputs.iter().any(|output| is_read[output.0]);
        for (input, &role) in inputs.iter().zip(&op.inputs) {
            is_read[input.0] |= is_needed && role != Role::Source;
        }
        is_needed
    });
    graph.steps.reverse();
    is_read
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::convert::Infallible;

    use super::*;
    use crate::engine::Engine;
    use crate::graph::{Op, Pass, Signature};

    /// The gradient of each input is a step on the other input and on the gradient of one output.
    #[derive(serde::Serialize)]
    struct Crossed;

    impl Op<2, 2> for Crossed {
        fn signature(&self) -> Signature<2, 2> {
            Signature::new([Role::Row(1); 2], [Role::Row(1), Role::Row(5)]).differentiable(2)
        }

        fn forward<E: Engine>(&self, _: &E, _: [E::Buffer<'_>; 2]) -> [E::Buffer<'static>; 2] {
            unreachable!("these tests run ops on names")
        }

        fn vjp(&self, graph: &mut Graph, pass: Pass<2, 2>) -> [Option<Value>; 2] {
            [0, 1].map(|i| Some(graph.apply(Self, [pass.inputs[1 - i], pass.grads[i]])[0]))
        }
    }

    #[test]
    fn a_pass_saves_and_runs_only_what_its_tracked_inputs_need() {
        let (op, names) = (DynOp::new(Crossed), ["a", "b", "x", "y"].map(String::from));
        assert!(Backward::new(&op, &[3, 1, 1], |_| false).is_none());
        let backward = Backward::new(&op, &[3, 1, 1], |input| input == 1).unwrap();
        let saved = backward.save(&names);
        assert_eq!(saved, [Some("a".into()), None, None, None]);

        let steps = RefCell::new(0);
        let zeros = |dims, _: &String| Ok::<_, Infallible>(format!("zeros{dims:?}"));
        let gradients = backward.run(saved, vec![Some("gx".into()), None], zeros, |_, inputs| {
            *steps.borrow_mut() += 1;
            Ok(vec![inputs.join("·"); 2])
        });
        assert_eq!((gradients.unwrap(), steps.take()), (vec!["a·zeros[3, 1, 5]".to_string()], 1));
    }
}
