"""The keys of config.yaml.

They are a file format, so they are listed here and not derived from Python names. Renaming a field
of `Settings` therefore fails at once, and cannot give stored runs the field's default. Changing a
key needs a new FORMAT_VERSION and a step in storage/migration.py.
"""

FORMAT_VERSION = 2

VERSION_KEY = "format_version"
PACKAGE_VERSIONS_KEY = "versions"
SIGNATURE_KEY = "meaning"
# {"algorithm" or "repetition": {LABEL_KEY: text, PLUGIN_SETTINGS_KEY: [the keys of its settings]}}
PLUGINS_KEY, LABEL_KEY, PLUGIN_SETTINGS_KEY = "plugins", "label", "settings"
ENV_KEY, ENV_OPTIONS_KEY = "env", "env_options"
TRANSPORT_KEY, NAMESPACE_KEY, DISCOVERY_KEY = "transport", "namespace", "discovery"

# Every field of `Settings` but `notify`, which may hold a secret and names a command to run.
SETTING_KEYS = (
    *("preset", "algorithm", "seed", "steps", "warmup_steps"),
    *("repetition", "rn", "selection", "spaced_every", "spaced_memory", "initial_record"),
    *("learning_rate", "actor_rate", "gamma", "tau", "batch_size", "buffer_size"),
    *("updates_per_step", "hidden_sizes", "actor_sizes", "action_repeat", "return_steps"),
    *("recency", "normalise", "observation_scaling", "centre_values", "layer_norm", "pessimism"),
    *("averaged_policy", "initial_temperature", "target_entropy", "lowest_log_std"),
    *("sac_actor_delay", "exploration_noise", "target_noise", "target_noise_limit", "actor_delay"),
    *("sil", "sil_period", "sil_updates", "sil_weight", "sil_alpha", "sil_beta", "sil_buffer_size"),
    *("eval_every", "eval_episodes", "checkpoint_every", "run_dir", "resume", "init_from"),
    *("device", "backend", "threads", "step_timeout"),
)
CONTEXT_KEYS = (TRANSPORT_KEY, NAMESPACE_KEY, DISCOVERY_KEY)
# Neither an Env's metadata nor an outside class may use these for a setting of its own.
RESERVED_KEYS = frozenset(
    {VERSION_KEY, PACKAGE_VERSIONS_KEY, SIGNATURE_KEY, PLUGINS_KEY, *SETTING_KEYS, "notify"}
)
