"""Judge policies on gripper-twin by the simulator's true state.

tune            searches for the best scripted sweep
score RUN...    compares the runs' final policies with that sweep and with holding still
frames RUN PNG  shows one episode of a run's final policy
"""

import sys
from functools import partial
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from ier_gripper.task.observation import ObservationBuilder
from ier_twin.env import GripperTwin
from support.task_helpers import HOLD_ACTION, RIG, build_sweep_actions, load_final_policy

TUNING_SEEDS, REPORTED_SEEDS = range(1000, 2000), range(100)


def make_scripted_policy(actions):
    def start():
        upcoming = cycle(actions)
        return lambda state: next(upcoming)

    return start


def run_episode(env, policy, seed, on_step=lambda: None):
    """The return, whether the cube was held throughout, and how far it was carried while held."""
    state, _ = env.reset(seed=seed)
    total, carried, held, x, ended = 0.0, 0.0, True, env.rig.simulation.cube_point[0], False
    while not ended:
        state, reward, dropped, timed_out, info = env.step(policy(state))
        row = info["details"]
        held &= row["true_held"] and not dropped
        carried += abs(row["true_x"] - x) * row["true_held"]
        total, x, ended = total + reward, row["true_x"], dropped or timed_out
        on_step()
    return total, held, carried


def evaluate_policy(env, start, seeds):
    return np.mean([run_episode(env, start(), seed) for seed in seeds], axis=0)


def tune_script():
    """The cross-entropy method, over strokes of one step and of two."""
    env, rng, builder = GripperTwin(), np.random.default_rng(0), ObservationBuilder(RIG)
    low, high = np.degrees(builder.low), np.degrees(builder.high)
    for steps in (1, 2):
        mean, std = np.tile(RIG.poses.grasp, (steps, 1)), np.full((steps, 4), 8.0)
        for _ in range(10):
            strokes = rng.normal(mean, std, (32, steps, 4)).clip(low, high)
            seeds = rng.choice(TUNING_SEEDS, 2).tolist()
            results = [
                evaluate_policy(env, make_scripted_policy(build_sweep_actions(stroke)), seeds)
                for stroke in strokes
            ]
            elite = strokes[np.argsort([held * carried for _, held, carried in results])[-6:]]
            mean, std = elite.mean(0), elite.std(0) + 0.7
        print(
            mean.round(1).tolist(),
            evaluate_policy(
                env, make_scripted_policy(build_sweep_actions(mean)), TUNING_SEEDS[:30]
            ).round(2),
        )


def score_runs(*runs):
    policies = {
        "hold still": make_scripted_policy([HOLD_ACTION]),
        "scripted sweep": make_scripted_policy(build_sweep_actions()),
    }
    policies |= {Path(run).name: partial(load_final_policy, run) for run in runs}
    env = GripperTwin(reset="lift")
    print("| Policy | Return | Held throughout | Carried, mm |\n|---|---|---|---|")
    for name, start in policies.items():
        total, held, carried = evaluate_policy(env, start, REPORTED_SEEDS)
        print(f"| {name} | {total:.1f} | {held:.0%} | {carried:.0f} |", flush=True)


def write_frames(run, image_path):
    env, images = GripperTwin(reset="lift"), []
    run_episode(env, load_final_policy(run), 0, lambda: images.append(env.render()[:360, 140:500]))
    rows = [np.hstack(images[first : first + 4]) for first in range(0, len(images) - 3, 4)]
    cv2.imwrite(image_path, cv2.resize(np.vstack(rows[:2]), None, fx=0.7, fy=0.7))


if __name__ == "__main__":
    commands = {"tune": tune_script, "score": score_runs, "frames": write_frames}
    commands[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] else print(__doc__)
