"""config.yaml as a file format."""

import pytest
import yaml

from ier_core.config import config_file, schema, stored_keys
from ier_core.config.run_config import RunConfig
from ier_core.config.settings import Settings
from ier_core.config.stored_run import EnvType, StoredRun
from ier_core.envs.metadata import EnvMetadata
from ier_core.errors import InvalidInputError

# A change to this text changes what stored runs mean, and needs a step in storage/migration.py.
DEFAULT_CONFIG = """
{format_version: 2, preset: paper, algorithm: sac, seed: 0, steps: 1000000, warmup_steps: 1000,
 repetition: ier, rn: 3, selection: episode, spaced_every: 10000, spaced_memory: 500,
 initial_record: 0.0, learning_rate: 0.0003, actor_rate: 1.0, gamma: 0.99, tau: 0.005,
 batch_size: 256, buffer_size: 1000000, updates_per_step: 1, hidden_sizes: [256, 256],
 actor_sizes: [], action_repeat: 1, return_steps: 1, recency: 0.0, normalise: false,
 observation_scaling: relative, centre_values: false, layer_norm: false, pessimism: 1.0,
 averaged_policy: false, initial_temperature: 1.0, target_entropy: -1.0, lowest_log_std: -20.0,
 sac_actor_delay: 1, exploration_noise: 0.1, target_noise: 0.2, target_noise_limit: 0.5,
 actor_delay: 2, sil: false, sil_period: 64, sil_updates: 64, sil_weight: 0.1, sil_alpha: 0.7,
 sil_beta: 0.4, sil_buffer_size: 100000, eval_every: 10000, eval_episodes: 10,
 checkpoint_every: 10000, resume: false, init_from: '', device: cpu, backend: auto, threads: 2,
 step_timeout: 30.0, meaning: {}}
"""


def write_run(directory, overrides, metadata=None, **context):
    config = RunConfig.resolve(overrides, metadata and EnvMetadata.parse(metadata))
    config_file.write_config(directory, config.to_stored_values(directory, context))
    return StoredRun.read(directory)


def test_stored_keys_and_their_defaults_are_pinned(tmp_path):
    stored = yaml.safe_load(write_run(tmp_path, {"notify": "secret"}).config_path.read_text())
    assert stored.pop("run_dir") == str(tmp_path)
    assert {"ier", "python", "torch"} <= stored.pop("versions").keys()
    assert stored == yaml.safe_load(DEFAULT_CONFIG)


def test_every_setting_but_notify_has_a_stored_key():
    assert set(schema.get_field_names(Settings)) == {*stored_keys.SETTING_KEYS, "notify"}


@pytest.mark.parametrize(
    ("env_settings", "transport", "expected"),
    [
        ({"env": "Hopper-v4", "env_options": []}, "direct", EnvType.SIMULATED),
        ({"env": "gripper-twin", "env_options": []}, "topics", EnvType.SIMULATED),
        ({"env": "twin-rig"}, "topics", EnvType.RIG),
        ({"env": "my-arm"}, "topics", EnvType.SERVED),
        ({}, "topics", EnvType.SERVED),
        ({"env": "gripper"}, "direct", EnvType.PYTHON),
    ],
)
def test_env_type_and_settings_are_read_back(tmp_path, env_settings, transport, expected):
    metadata = {"settings": env_settings, "meaning": {"size": 2}}
    run = write_run(tmp_path, {"algorithm": "td3", "sil": True}, metadata, transport=transport)
    assert (run.env_type, run.env_settings) == (expected, env_settings)
    assert (run.label, run.env_signature) == ("IER-SIL-TD3", {"size": "2"})


@pytest.mark.parametrize("entry", [None, "text", {"algorithm": {"label": [], "settings": []}}])
def test_a_malformed_plugins_entry_is_rejected(tmp_path, entry):
    config_file.write_config(tmp_path, {"algorithm": "absent:Learner", "plugins": entry})
    with pytest.raises(InvalidInputError, match=r"plugins\.algorithm must have a label"):
        _ = StoredRun.read(tmp_path).label
