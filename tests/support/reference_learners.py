"""SAC and TD3 as their papers state them, in double precision. They share no code with ier_core."""

from copy import deepcopy
from itertools import pairwise

import torch
from torch import nn
from torch.distributions import Normal, TanhTransform, TransformedDistribution

CRITICS = ("critic_1", "critic_2")


def build_network(layer_sizes, vector):
    """Return an MLP whose parameters are read from the flat `vector`."""
    layers, remainder = [], torch.tensor(vector, dtype=torch.float64)
    for input_size, output_size in pairwise(layer_sizes):
        offsets = [input_size * output_size, (input_size + 1) * output_size]
        weight, bias, remainder = remainder.tensor_split(offsets)
        layer = nn.Linear(input_size, output_size, dtype=torch.float64)
        layer.load_state_dict({"weight": weight.view(input_size, output_size).T, "bias": bias})
        layers += [layer, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def flatten_tensors(tensors):
    """Return the `tensors` of an MLP as one vector, in the layout that `build_network` reads."""
    return torch.cat([tensor.detach().t().flatten() for tensor in tensors])


def compute_min_q_value(networks, observation, action):
    inputs = torch.cat([observation, action], 1)
    return torch.min(networks["critic_1"](inputs), networks["critic_2"](inputs))


class ReferenceLearner:
    def __init__(self, weights, observation_size, action_size, hidden_sizes, actor_output_size):
        self.action_size, self.update_count = action_size, 0
        actor_sizes = [observation_size, *hidden_sizes, actor_output_size]
        critic_sizes = [observation_size + action_size, *hidden_sizes, 1]
        self.networks = {"actor": build_network(actor_sizes, weights["actor"])}
        self.networks |= {name: build_network(critic_sizes, weights[name]) for name in CRITICS}
        self.targets = deepcopy(self.networks)
        self.log_alpha = torch.zeros(1, dtype=torch.float64, requires_grad=True)
        self.parameters = {name: list(net.parameters()) for name, net in self.networks.items()}
        self.parameters["log_temperature"] = [self.log_alpha]
        self.optimizers = {
            name: torch.optim.Adam(parameters, 3e-4) for name, parameters in self.parameters.items()
        }

    def minimize_loss(self, name, loss):
        self.optimizers[name].zero_grad()
        loss.backward()
        self.optimizers[name].step()

    def update_critics(self, observation, action, target):
        for name in CRITICS:
            q_value = self.networks[name](torch.cat([observation, action], 1))
            self.minimize_loss(name, ((q_value - target.detach()) ** 2).mean())

    def update_targets(self, *names):
        for name in names:
            target_parameters = self.targets[name].parameters()
            for target, online in zip(target_parameters, self.parameters[name], strict=True):
                target.data = 0.995 * target.data + 0.005 * online.data

    def sample_action(self, observation, noise):
        mean, raw_log_std = self.networks["actor"](observation).split(self.action_size, 1)
        std = (-20 + 22 * (raw_log_std.tanh() + 1) / 2).exp()
        transform = TanhTransform(cache_size=1)
        action = transform(mean + std * noise)
        log_prob = TransformedDistribution(Normal(mean, std), transform).log_prob(action)
        return action, log_prob.sum(1, keepdim=True)

    def update_sac(self, batch, noises):
        observation, action, reward, next_observation, discount = batch
        alpha = self.log_alpha.exp().detach()
        next_action, log_prob = self.sample_action(next_observation, noises[0])
        next_value = compute_min_q_value(self.targets, next_observation, next_action)
        target = reward + 0.99 * discount * (next_value - alpha * log_prob)
        self.update_critics(observation, action, target)

        new_action, log_prob = self.sample_action(observation, noises[1])
        q_value = compute_min_q_value(self.networks, observation, new_action)
        self.minimize_loss("actor", (alpha * log_prob - q_value).mean())
        entropy_deficit = (log_prob - self.action_size).detach()
        self.minimize_loss("log_temperature", -(self.log_alpha * entropy_deficit).mean())
        self.update_targets(*CRITICS)

    def update_td3(self, batch, noises):
        observation, action, reward, next_observation, discount = batch
        self.update_count += 1
        noise = (0.2 * noises[0]).clamp(-0.5, 0.5)
        next_action = (self.targets["actor"](next_observation).tanh() + noise).clamp(-1, 1)
        next_value = compute_min_q_value(self.targets, next_observation, next_action)
        self.update_critics(observation, action, reward + 0.99 * discount * next_value)
        if self.update_count % 2 == 0:
            inputs = torch.cat([observation, self.networks["actor"](observation).tanh()], 1)
            self.minimize_loss("actor", -self.networks["critic_1"](inputs).mean())
            self.update_targets("actor", *CRITICS)
