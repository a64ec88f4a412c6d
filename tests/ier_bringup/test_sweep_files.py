"""How a sweep file expands into runs. Nothing trains here."""

from pathlib import Path

import pytest

from ier_bringup.cli import main
from ier_core.system import shutdown

SWEEP_DIRECTORY = Path(__file__).parents[2] / "config/sweeps"
LEARNER = "support.study_plugins:RewardWeightedRegression"
STRATEGY = "support.study_plugins:CappedRepetition"


@pytest.fixture
def plan_sweep(tmp_path, monkeypatch, capsys):
    """Returns the lines that `ier sweep plan:=true` prints, or its error message."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shutdown, "install_signal_handlers", lambda: None)

    def run_command(content, *arguments):
        path = tmp_path / "étude 1.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        exit_code = main(["sweep", str(path), "plan:=true", *arguments])
        output = capsys.readouterr()
        assert not (tmp_path / "runs").exists()
        return output.err if exit_code == 2 else output.out.splitlines()

    return run_command


@pytest.mark.parametrize(
    ("name", "run_count"),
    [
        ("main", 240),
        ("rn", 1280),
        ("gripper", 30),
        ("learners", 12),
        ("example", 10),
        ("repetition", 180),
        ("fast", 24),
        ("ablation", 39),
        ("gripper-fast", 10),
    ],
)
def test_shipped_sweep_has_the_documented_run_count(plan_sweep, name, run_count):
    assert len(set(plan_sweep((SWEEP_DIRECTORY / f"{name}.yaml").read_text())[1:])) == run_count


def test_axes_multiply_and_equivalent_runs_are_deduplicated(plan_sweep):
    _, *paths = plan_sweep(
        "env: Pendulum-v1\nrepetition: [none, ier]\nrn: [0, 2]\nhidden_sizes: [256, 256]"
    )
    assert sorted(paths) == [
        f"Pendulum-v1/{method}/seed0" for method in ("ier-sac-rn0", "ier-sac-rn2", "sac")
    ]


@pytest.mark.parametrize(
    ("content", "expected_path"),
    [
        (
            "{env: gripper-twin, task: goal, env_options: [reset=lift], max_episode_steps: 9}",
            "gripper-twin,env_options=_reset=lift_,max_episode_steps=9,task=goal-7c5506cf/"
            "ier-sac-rn3/seed0",
        ),
        (
            "{rig: twin, external_camera: true, algorithm: td3, sil: true, repetition: spaced, "
            "preset: fast, normalise: false, centre_values: true, steps: 5, seed: 7}",
            "gripper,external_camera=true,rig=twin/"
            "spaced-sil-td3-rn3,centre_values=true,normalise=false,preset=fast/seed7",
        ),
    ],
)
def test_directory_names_are_stable(plan_sweep, content, expected_path):
    assert plan_sweep(content)[-1] == expected_path


def test_extending_a_grid_moves_no_run(plan_sweep):
    _, path = plan_sweep("env: Pendulum-v1\nsteps: 10")
    _, *extended_paths = plan_sweep(
        "env: Pendulum-v1\nsteps: 20\ngamma: [0.99, 0.9]\nhidden_sizes: [[256, 256], [8]]"
    )
    assert len(set(extended_paths)) == 4 and path in extended_paths


@pytest.mark.parametrize(
    ("task", "axis"),
    [("env: cartpole-swingup", "action_repeat: [1, 4]"), ("rig: twin", "gamma: [0.95, 0.99]")],
)
def test_directory_name_omits_only_the_preset_value_for_this_task(plan_sweep, task, axis):
    *_, default_path = plan_sweep(f"{task}\npreset: fast")
    *_, first_path, second_path = plan_sweep(f"{task}\npreset: fast\n{axis}")
    assert first_path != second_path and default_path in (first_path, second_path)


def test_directory_name_has_steps_only_if_nothing_else_distinguishes_runs(plan_sweep):
    _, *paths = plan_sweep("env: Pendulum-v1\nm: [{rn: 1, steps: 5}, {rn: 2, steps: 9}]")
    assert "steps" not in "".join(paths)
    assert "Pendulum-v1/ier-sac-rn3,steps=5/seed0" in plan_sweep("env: Pendulum-v1\nsteps: [5, 9]")


def test_encoding_quoting_and_overrides_give_the_same_plan(plan_sweep):
    expected = plan_sweep("env: Pendulum-v1\nseed: [1, 2]\ngamma: 0.9")
    text = "\ufeff# é\r\nenv: 'Pendulum-v1'\r\nseed: ['1', 2.0]  # two\r\ngamma: \"9e-1\"\r\n"
    assert plan_sweep(text) == plan_sweep(text.encode("utf-16-le")) == expected
    text = "env: Pendulum-v1\nseed: 5\ncases: [{gamma: 0.1}, {gamma: 0.2}]"
    assert plan_sweep(text, "seed:=[1,2]", "gamma:=.9") == expected


def test_rig_plan_estimates_the_duration_and_shuffles_methods_within_each_seed(plan_sweep):
    _, estimate, *lines = plan_sweep((SWEEP_DIRECTORY / "gripper.yaml").read_text(), "rig:=twin")
    assert estimate == "About 88.3 robot-hours, and 4.8 hours of cooling down."
    batches = [list(map(Path, lines[start : start + 6])) for start in range(0, 30, 6)]
    assert all(len({path.name for path in batch}) == 1 for batch in batches)
    assert len({tuple(path.parent for path in batch) for batch in batches}) == 5


def test_outside_class_settings_apply_only_to_the_runs_of_that_class(plan_sweep):
    text = (
        f"env: Pendulum-v1\nalgorithm: [sac, {LEARNER}]\nstep_size: [0.01, 0.5]\nwidths: [4]\n"
        f"cases: [{{repetition: none}}, {{repetition: {STRATEGY}, repeat_cap: 2}}]"
    )
    learner, strategy = LEARNER.replace(":", "."), STRATEGY.replace(":", ".")
    methods = sorted(Path(line).parts[1] for line in plan_sweep(text)[1:])
    assert len(methods) == 6 and methods[:2] == ["sac", f"{strategy}-sac-rn3,repeat_cap=2"]
    assert methods[-2:] == [learner, f"{learner},step_size=0.5"]
    assert plan_sweep(text, "algorithm:=sac", "repetition:=none")[1:] == ["Pendulum-v1/sac/seed0"]
    _, *paths = plan_sweep("env: Pendulum-v1", f"algorithm:=[sac,{LEARNER}]", "widths:=[[4],[2]]")
    assert len(paths) == 3


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("seeds: [1, 2]", "unknown setting 'seeds'. Nearest: seed"),
        ("cases: [{gama: 1}]", "Nearest: gamma"),
        ("gamma: [0.9, 2]", "gamma cannot be '2'"),
        ("# Nothing.", "is empty"),
        ("seed: []", "seed cannot be an empty list"),
        ("env: [Pendulum-v1, Pendlum-v1]", "env cannot be 'Pendlum-v1'"),
        ("rn: 1\ncases: [{rn: 2}]", "rn is set in two places"),
        ("run_dir: here", "run_dir cannot be set"),
        ("rig: twin\nenv: Hopper-v4", "env cannot be given with rig"),
        (f"seed: &a {list(range(99))}\nrn: *a\nwarmup_steps: *a", "limit of 10000 runs"),
        ("algorithm: [sac, absent_package:Learner]", "no module named absent_package"),
        (f"algorithm: [sac, {STRATEGY}]", "must inherit from"),
        (f"algorithm: [sac, {LEARNER}]\ntau: 0.1", "does not support tau:=0.1"),
        ("step_size: 0.1", "unknown setting 'step_size'"),
        (f"algorithm: [sac, {LEARNER}]\nstep_size: [1, -1]", "step_size cannot be '-1'"),
    ],
)
def test_invalid_file_is_rejected_with_its_name_and_the_cause(
    plan_sweep, content, expected_message
):
    message = plan_sweep(content)
    assert expected_message in message and "étude 1.yaml" in message
