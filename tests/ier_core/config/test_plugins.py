"""The settings and labels of outside classes."""

import sys
from dataclasses import dataclass, field, make_dataclass

import pytest

from ier_core.config import config_file, plugins
from ier_core.config.run_config import RunConfig
from ier_core.config.schema import REQUIRED, setting
from ier_core.config.settings import Settings, operational_setting
from ier_core.config.stored_run import StoredRun
from ier_core.envs.metadata import EnvMetadata
from ier_core.errors import InvalidInputError


@dataclass(frozen=True)
class LearnerSettings(Settings):
    weight: float = setting(0.5, "A weight.", low=0)
    limit: int | None = setting(None, "A limit.")
    log_every: int = operational_setting(1, "A period.")


@dataclass(frozen=True)
class StrategySettings:
    window: int = setting(REQUIRED, "A length.")

    @property
    def half_window(self):
        return self.window // 2


def make_plugin(**attributes):
    return type("Plugin", (), attributes)


def make_plugin_with_field(name, field_type, default):
    declaration = make_dataclass("Declaration", [(name, field_type, default)], frozen=True)
    return make_plugin(settings_class=declaration)


def write_run(directory, overrides):
    config = RunConfig.resolve(overrides)
    config_file.write_config(directory, config.to_stored_values(directory, {}))
    return config


def resume_run(directory, **overrides):
    config = RunConfig.resolve({"run_dir": directory, "resume": True, **overrides})
    config.validate()
    return config.settings


def test_two_classes_add_their_settings_and_labels(tmp_path):
    class Learner:
        label, settings_class = "MySac", LearnerSettings

    class Strategy:
        settings_class = StrategySettings

    overrides = {"algorithm": Learner, "repetition": Strategy, "weight": "3e-1", "window": "8"}
    settings = write_run(tmp_path, overrides).settings
    assert (settings.weight, settings.half_window, settings.gamma) == (0.3, 4, 0.99)
    assert plugins.load_class(settings.algorithm) is Learner
    run = StoredRun.read(tmp_path)
    assert settings.method == run.label == "Strategy-MySac"
    assert run.plugin_settings == {
        "algorithm": {"weight": "0.3", "limit": "null", "log_every": "1"},
        "repetition": {"window": "8"},
    }
    assert run.env_settings == {}
    with pytest.raises(InvalidInputError, match="window is missing"):
        _ = RunConfig.resolve({"repetition": Strategy}).settings


def test_a_subclass_does_not_inherit_a_label():
    class Variant(make_plugin(label="SAC")):
        pass

    assert RunConfig.resolve({"algorithm": Variant, "rn": 0}).settings.method == "Variant"


def test_a_resume_may_change_only_operational_settings(tmp_path):
    learner = make_plugin(settings_class=LearnerSettings)
    write_run(tmp_path, {"algorithm": learner, "weight": 2}).record_trusted_values()
    settings = resume_run(tmp_path, log_every=5, backend="eager")
    assert (settings.weight, settings.limit, settings.log_every) == (2, None, 5)
    with pytest.raises(InvalidInputError, match=r"weight was 2\.0 and is now 3\.0"):
        resume_run(tmp_path, weight=3)


def test_a_setting_that_is_newer_than_the_run_resumes_only_at_its_default(tmp_path):
    write_run(tmp_path, {"algorithm": make_plugin()})
    learner = make_plugin(settings_class=LearnerSettings)
    assert resume_run(tmp_path, algorithm=learner).weight == 0.5
    with pytest.raises(InvalidInputError, match="weight was unset"):
        resume_run(tmp_path, algorithm=learner, weight=1)


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        (make_plugin(label=3), "label must be one line of text"),
        (make_plugin(settings_class=dict), "must be a frozen dataclass"),
        (make_plugin(settings_class=make_dataclass("Mutable", [])), "must be a frozen dataclass"),
        (make_plugin_with_field("gamma", float, 0.5), "'gamma' is already in use"),
        (make_plugin_with_field("method", str, ""), "'method' is already in use"),
        (make_plugin_with_field("versions", str, ""), "'versions' is already in use"),
        (make_plugin_with_field("window", int, 1), "'window' is already in use"),
        (make_plugin_with_field("sizes", list, field(default_factory=list)), "must be a bool, int"),
        (make_plugin_with_field("rate", int, 0.5), "the default of rate cannot be '0.5'"),
        (make_plugin_with_field("mass", float, 1.0), "the Env also has a setting named 'mass'"),
        ("no_such_module:Learner", "no module named no_such_module"),
        ("json:Absent", "module json has no class Absent"),
        ("json:dumps", "module json has no class dumps"),
        ("my/file.py:Learner", "give sac or td3 or module:Class"),
        ("failing_module:Learner", r"ZeroDivisionError.*failing_module\.py, line 1"),
    ],
)
def test_an_invalid_class_gets_one_line(tmp_path, monkeypatch, plugin, cause):
    (tmp_path / "failing_module.py").write_text("1 / 0")
    monkeypatch.chdir(tmp_path)
    strategy = type("Strategy", (), {"settings_class": StrategySettings})
    overrides = {"algorithm": plugin, "repetition": strategy, "window": 1}
    with pytest.raises(InvalidInputError, match=cause) as raised:
        RunConfig.resolve(overrides, EnvMetadata(settings={"mass": 2})).validate()
    assert "\n" not in str(raised.value)


def test_the_working_directory_is_searched_last_and_only_during_the_import(tmp_path, monkeypatch):
    for module in ("local_plugin", "colorsys"):
        (tmp_path / f"{module}.py").write_text("class Local: pass")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    assert plugins.load_class("local_plugin:Local").__name__ == "Local"
    assert not hasattr(plugins.import_module("colorsys"), "Local")
    assert str(tmp_path) not in sys.path


def test_an_env_cannot_select_an_outside_class():
    def resolve_algorithm(algorithm):
        metadata = EnvMetadata.parse({"defaults": {"algorithm": algorithm}})
        return RunConfig.resolve({}, metadata).settings.algorithm

    assert resolve_algorithm("td3") == "td3"
    with pytest.raises(InvalidInputError, match="cannot set algorithm to an outside class"):
        resolve_algorithm("json:JSONDecoder")
