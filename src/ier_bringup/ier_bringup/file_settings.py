"""Select a graph's settings from `params_file`. Launch files import this module."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ier_bringup.graphs.base import Graph
from ier_bringup.params_file import Blocks, Parameter, read_blocks, select_parameters
from ier_bringup.processes import namespaces
from ier_core.config import schema
from ier_core.config.settings import Settings
from ier_core.errors import InvalidInputError, suggest_names
from ier_core.system.console import get_logger
from ier_core.system.files import prefix_errors, read_yaml
from ier_gripper.task.task_settings import GripperTaskSettings
from ier_sim.settings import EnvSettings

logger = get_logger(__name__)

_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")
_TEXT_TYPES = (str, str | None, tuple[str, ...])
_COMPARED_NAMESPACE_COUNT = 32


class SettingsFile:
    """A ROS 2 parameter file, or a file of plain `name: value` lines."""

    def __init__(self, graph: Graph, path: Path) -> None:
        self.path, self._node_names = path, graph.node_names
        self._blocks = read_blocks(path)
        self._plain_values = read_yaml(path) if self._blocks is None else {}

    def select_values(
        self, declarations: Sequence[type], overrides: Mapping[str, Any], validate: bool
    ) -> dict[str, Any]:
        """Return the file's unconverted values, with the namespace if they depend on it.

        With `validate`, a name that `declarations` lack is an error in plain lines, and may get a
        warning in a ROS 2 file.
        """
        with prefix_errors(self.path):
            if self._blocks is None:
                if validate:
                    schema.validate_names(self._plain_values, schema.get_field_names(*declarations))
                return self._plain_values
            selector = _BlockSelector(self._blocks, self._node_names, declarations)
            namespace = overrides.get("namespace") or selector.find_declared_namespace()
            transport = overrides.get("transport", selector.select_values("/").get("transport"))
            if not namespace and transport != "direct":
                namespace = selector.choose_namespace()
            absolute_namespace = namespaces.make_absolute(namespace)
        if validate:
            for warning in selector.iterate_warnings(absolute_namespace):
                logger.warning("%s: %s", self.path, warning)
        values = selector.select_values(absolute_namespace)
        return values | {"namespace": namespace} if namespace else values


@dataclass(frozen=True)
class _BlockSelector:
    blocks: Blocks
    node_names: tuple[str, ...]
    declarations: Sequence[type]

    def select_values(self, namespace: str) -> dict[str, Any]:
        parameters = {
            node: select_parameters(self.blocks, namespace, node) for node in self.node_names
        }
        return {
            name: _get_value(parameter, schema.get_field_types(declaration)[name])
            for declaration in self.declarations
            for node in self._get_reading_nodes(declaration)
            for name, parameter in schema.filter_fields(declaration, parameters[node]).items()
        }

    def find_declared_namespace(self) -> str:
        """Return the `namespace` that the file sets for the root namespace, or only for itself."""
        if root_value := self.select_values("/").get("namespace"):
            return schema.format_value(root_value)
        candidates = {
            schema.format_value(block["namespace"].text)
            for block in self.blocks.values()
            if "namespace" in block
        }
        consistent = [
            namespace
            for namespace in sorted(candidates)[:_COMPARED_NAMESPACE_COUNT]
            if self.select_values(namespace).get("namespace") == namespace
        ]
        if len(consistent) > 1:
            raise InvalidInputError(
                f"it sets namespace to {' and '.join(consistent)}. Give namespace:= one."
            )
        return consistent[0] if consistent else ""

    def choose_namespace(self) -> str:
        """Return the first free namespace, or "" if the choice changes no value and so can wait."""
        candidates = islice(namespaces.iterate_automatic(), _COMPARED_NAMESPACE_COUNT)
        root_values, *other_values = map(self.select_values, candidates)
        if all(values == root_values for values in other_values):
            return ""
        namespace = namespaces.find_free()
        if lost_names := root_values.keys() - self.select_values(namespace).keys():
            raise InvalidInputError(
                f"it sets {', '.join(sorted(lost_names))} only for namespace /, which another run "
                f"is using. Name the nodes as in /**/{self.node_names[-1]}, or give "
                f"namespace:={namespace} to run without those values."
            )
        return namespace

    def iterate_warnings(self, namespace: str) -> Iterator[str]:
        """rclpy accepts any name, so a probable mistake cannot be an error."""
        nodes, known_names = self.node_names, schema.get_field_names(*self.declarations)
        selected = self.select_values(namespace)
        if any(self.blocks.values()) and not selected:
            yield f"it sets nothing for {' or '.join(nodes)} in namespace {namespace}."
        for pattern, block in self.blocks.items():
            node = pattern.rpartition("/")[2]
            if not any(select_parameters({pattern: block}, namespace, name) for name in nodes):
                if node not in nodes and _is_misspelled(node, nodes):
                    yield f"ignored the block of node '{node}'. {suggest_names(node, nodes)}"
                elif pattern.removeprefix("/") in nodes and block and selected:
                    yield f"ignored the block '{pattern}': it applies only in namespace /."
                continue
            for name in block:
                prefix = name.partition(".")[0]
                if name in selected or prefix in _ROS_PARAMETERS:
                    continue
                if name in known_names:
                    yield f"ignored '{name}' under '{pattern}': it is a parameter of another node."
                elif node in nodes or _is_misspelled(prefix, known_names):
                    yield f"ignored unknown setting '{name}'. {suggest_names(name, known_names)}"

    def _get_reading_nodes(self, declaration: type) -> tuple[str, ...]:
        """The Env's server is first and the agent last. Either may hold the graph's settings."""
        if issubclass(declaration, Settings):
            return self.node_names[-1:]
        is_task = declaration in (EnvSettings, GripperTaskSettings)
        return self.node_names[:1] if is_task else self.node_names


def _get_value(parameter: Parameter, field_type: Any) -> Any:
    """A text setting is taken as written, so that `run_dir: 1.10` keeps its name."""
    return parameter.text if field_type in _TEXT_TYPES else parameter.value


def _is_misspelled(name: str, known_names: Iterable[str]) -> bool:
    return bool(difflib.get_close_matches(name, known_names, cutoff=0.75))
