"""The README's animation: trains on gripper-twin, and records the policy as it learns.

python tests/benchmarks/learning_animation.py docs/images/learning.gif
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))

from ier_core.storage.log_records import MODE_COLORS
from ier_sim import direct
from ier_sim.settings import EnvSettings
from ier_twin.env import GripperTwin
from support.runs import read_csv_rows
from support.task_helpers import load_final_policy

STAGES, FPS = (500, 700, 2000), 12.5


def record_episode(policy):
    """One episode, in real time."""
    env, frames = GripperTwin(), []
    state, world, ended = env.reset(seed=0)[0], env.rig.simulation, False
    advance, start = world.step, world.time

    def advance_and_render(seconds):
        end = world.time + seconds
        while (due := start + len(frames) / FPS) < end:
            advance(max(due - world.time, 0))
            frames.append(env.render()[:360, 120:520])
        advance(max(end - world.time, 0))

    world.step = advance_and_render
    while not ended:
        state, _, dropped, timed_out, _ = env.step(policy(state))
        ended = dropped or timed_out
    return frames


def draw_frames(episodes, videos):
    figure = Figure(figsize=(8, 4.6), layout="constrained")
    panels = figure.subplot_mosaic([STAGES, ["curve"] * 3], height_ratios=[3, 2])
    curve = panels.pop("curve")
    curve.set(xlabel="step", ylabel="return")
    for mode, label in {"explore": "at random", "policy": "learning"}.items():
        points = [(row["step"], row["return"]) for row in episodes if row["mode"] == mode]
        curve.plot(*np.array(points, float).T, ".", color=MODE_COLORS[mode], label=label)
    curve.legend(frameon=False, loc="upper left")
    for steps, panel in panels.items():
        panel.set_title(f"After {steps:,} steps")
        panel.set_axis_off()
        panel.imshow(videos[steps][0])
    canvas = FigureCanvasAgg(figure)
    for number in range(max(map(len, videos.values()))):
        for steps, panel in panels.items():
            panel.images[0].set_data(videos[steps][min(number, len(videos[steps]) - 1)])
        canvas.draw()
        figure.set_layout_engine("none")
        yield Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3].copy())


def main(path):
    videos = {}
    with TemporaryDirectory() as run:
        for steps in STAGES:
            settings = {"preset": "fast", "steps": steps, "eval_every": 0, "seed": 100}
            direct.train(EnvSettings("gripper-twin"), settings | {"run_dir": run, "resume": True})
            videos[steps] = record_episode(load_final_policy(run))
        images = list(draw_frames(read_csv_rows(Path(run)), videos))
    palette = images[0].quantize(32, Image.Quantize.MAXCOVERAGE)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    first.save(path, save_all=True, append_images=rest, duration=1000 / FPS, loop=0)


if __name__ == "__main__":
    main(sys.argv[1])
