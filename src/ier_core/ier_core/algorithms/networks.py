"""Networks whose parameters are views of one flat vector.

An Adam step, a Polyak update or a snapshot of a whole network is then one tensor operation.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm
from torch.optim.adam import adam


class Mlp:
    """A multilayer perceptron with ReLU activations, whose parameters are views of `vector`.

    `sizes` gives the input, hidden and output widths. For each layer, `vector` holds the weight,
    of shape (inputs, outputs), and then the bias. `normed` puts a layer normalization without
    learned parameters before each ReLU. `trainable` makes the parameters require gradients.
    """

    def __init__(
        self, sizes: Sequence[int], vector: Tensor, normed: bool = False, trainable: bool = False
    ) -> None:
        self.sizes, self.vector = sizes, vector
        shapes = [shape for widths in pairwise(sizes) for shape in (widths, widths[1:])]
        chunks = vector.split([int(np.prod(shape)) for shape in shapes])
        self.parameters = [
            chunk.view(shape).detach().requires_grad_(trainable)
            for chunk, shape in zip(chunks, shapes, strict=True)
        ]
        self._layers = list(zip(self.parameters[::2], self.parameters[1::2], strict=True))
        # A constant weight and bias per width, because the layer_norm kernel is faster with them.
        self._layer_norm_parameters = {
            width: (vector.new_ones(width), vector.new_zeros(width))
            for width in sizes[1:-1]
            if normed
        }

    def __call__(self, inputs: Tensor, extra_inputs: Tensor | None = None) -> Tensor:
        """Map (batch, sizes[0]) to (batch, sizes[-1]).

        `extra_inputs` holds the last input columns, as if concatenated to `inputs`. Passing them
        separately makes a gradient with respect to those columns alone much cheaper.
        """
        weight, bias = self._layers[0]
        if extra_inputs is None:
            features = torch.addmm(bias, inputs, weight)
        else:
            weight, extra_weight = weight.split([inputs.shape[1], extra_inputs.shape[1]])
            features = torch.addmm(bias, inputs, weight).addmm_(extra_inputs, extra_weight)
        for weight, bias in self._layers[1:]:
            if norm_parameters := self._layer_norm_parameters.get(len(weight)):
                features = layer_norm(features, [len(weight)], *norm_parameters)
            features = torch.addmm(bias, features.relu_(), weight)
        return features


class Adam:
    """Fused Adam on one parameter vector, with PyTorch's default betas and epsilon.

    It calls the functional API, because constructing a `torch.optim.Adam` imports TorchDynamo,
    which takes over a second.
    """

    def __init__(self, vector: Tensor, learning_rate: float) -> None:
        self.vector, self.learning_rate = vector, learning_rate
        self._first_moment = torch.zeros_like(vector)
        self._second_moment = torch.zeros_like(vector)
        self._step_count = vector.new_zeros(())

    def minimize_loss(
        self, loss: Tensor, parameters: Sequence[Tensor], skip: Tensor | None = None
    ) -> None:
        """Take one step on the scalar `loss`. `parameters` are the views of the vector, in order.

        If the scalar `skip` is true, no state changes. A zero gradient would still apply momentum.
        """
        gradients = torch.autograd.grad(loss, parameters)
        flat_gradient = torch.cat([gradient.flatten() for gradient in gradients])
        adam(
            params=[self.vector],
            grads=[flat_gradient],
            exp_avgs=[self._first_moment],
            exp_avg_sqs=[self._second_moment],
            max_exp_avg_sqs=[],
            state_steps=[self._step_count],
            fused=True,
            found_inf=None if skip is None else skip.float(),
            lr=self.learning_rate,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )

    def get_state_tensors(self) -> dict[str, Tensor]:
        """Return the parameters and the optimizer's state, not copied, by their checkpoint keys."""
        return {
            "value": self.vector,
            "mean": self._first_moment,
            "square": self._second_moment,
            "count": self._step_count,
        }


class TrainableMlp:
    """An `Mlp` with its optimizer and its target network.

    `online` and `detached` share their parameters, but only `online` computes their gradients.
    `target` has a copy, which `polyak_update` moves. `rng` draws the initial parameters.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        normed: bool,
        learning_rate: float,
        rng: np.random.Generator,
        device: str,
    ) -> None:
        # The initialization of torch.nn.Linear, which the paper's networks use.
        layers = [
            rng.uniform(-1, 1, (fan_in + 1) * fan_out) / np.sqrt(fan_in)
            for fan_in, fan_out in pairwise(sizes)
        ]
        vector = torch.tensor(np.concatenate(layers), dtype=torch.float32, device=device)
        self.online = Mlp(sizes, vector, normed, trainable=True)
        self.detached = Mlp(sizes, vector, normed)
        self.target = Mlp(sizes, vector.clone(), normed)
        self._optimizer = Adam(vector, learning_rate)

    def minimize_loss(self, loss: Tensor, skip: Tensor | None = None) -> None:
        """Take one Adam step on `loss`, computed through `online`, unless `skip` is true."""
        self._optimizer.minimize_loss(loss, self.online.parameters, skip)

    def polyak_update(self, tau: float) -> None:
        """Set the target's parameters to (1 - tau) * target + tau * online."""
        self.target.vector.lerp_(self.detached.vector, tau)

    def get_state_tensors(self) -> dict[str, Tensor]:
        """Return every tensor that training modifies, not copied, by its checkpoint key."""
        return self._optimizer.get_state_tensors() | {"target": self.target.vector}
