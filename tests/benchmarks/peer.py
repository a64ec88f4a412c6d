"""Train one peer at the paper's settings until it is ended, and log every hundredth step."""

import importlib
import os
import sys
import warnings
from pathlib import Path

WARMUP_STEPS = 1000


def main(library, algorithm, task, threads, device, log):
    threads = int(threads)
    # XLA sizes its thread pool by the cores that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    os.environ["JAX_PLATFORMS"] = device
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The contenders share the GPU.
    warnings.simplefilter("ignore")
    import gymnasium
    import numpy as np
    import torch
    from stable_baselines3.common.noise import NormalActionNoise

    torch.set_num_threads(threads)
    if task in gymnasium.registry:
        env = gymnasium.make(task, max_episode_steps=100)
    else:
        from ier_sim import env_factory, settings

        env = env_factory.make_env(settings.EnvSettings(task, max_episode_steps=100))
    zeros = np.zeros(env.action_space.shape)
    noise = {"action_noise": NormalActionNoise(zeros, zeros + 0.1)} if algorithm == "td3" else {}
    model = getattr(importlib.import_module(library), algorithm.upper())(
        "MlpPolicy",
        env,
        learning_rate=3e-4,
        buffer_size=1_000_000,
        learning_starts=WARMUP_STEPS,
        batch_size=256,
        policy_kwargs={"net_arch": [256, 256]},
        device=device if library == "stable_baselines3" else "cpu",  # SBX goes by JAX_PLATFORMS.
        seed=0,
        **noise,
    )
    with Path(log).open("w", buffering=1) as file:
        print("step", file=file)

        def log_step(*_):
            if model.num_timesteps % 100 == 0:
                print(model.num_timesteps, file=file)
            return True

        model.learn(10**9, log_step)


if __name__ == "__main__":
    main(*sys.argv[1:])
