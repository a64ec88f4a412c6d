"""Read users' YAML within limits, and write files atomically."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

import yaml

from ier_core.errors import InvalidInputError

MAX_YAML_BYTES = 256 * 1024
_MAX_BRACKET_DEPTH = 32


class AliasError(yaml.YAMLError):
    """A few nested aliases can expand to gigabytes."""


class _DepthLimit(yaml.scanner.Scanner):
    """PyYAML needs seconds to reach the recursion limit on a line of opening brackets."""

    def fetch_flow_collection_start(self, token_class: Any) -> None:
        if self.flow_level >= _MAX_BRACKET_DEPTH:
            raise yaml.YAMLError(f"brackets are nested over the limit of {_MAX_BRACKET_DEPTH}")
        super().fetch_flow_collection_start(token_class)


class _TextLoader(_DepthLimit, yaml.BaseLoader):
    """Keeps every scalar as a string for the schema to parse: YAML 1.1 reads 3e-4 as a string."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        seen = set()
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"'{key.value}' is set twice", key.start_mark
                )
            seen.add(key.value)
        return mapping


def read_text(path: Path) -> str:
    """Return a YAML file's text, decoded as the YAML specification prescribes."""
    with translate_read_errors(path), path.open("rb") as file:
        content = file.read(MAX_YAML_BYTES + 1)
        if len(content) > MAX_YAML_BYTES:
            raise InvalidInputError(f"{path} is over the limit of {MAX_YAML_BYTES // 1024} KiB.")
        return content.decode(yaml.reader.Reader(content).encoding or "utf-8")


def read_yaml(path: Path) -> dict[str, Any]:
    """Return a YAML file as nested dicts and lists of strings. Raises InvalidInputError."""
    with translate_read_errors(path):
        tree = yaml.load(read_text(path), _TextLoader) or {}
        if any(size > 2 * MAX_YAML_BYTES for size in accumulate(_iterate_sizes(tree))):
            raise InvalidInputError(f"{path} is over the limit, once its aliases are expanded.")
    if not isinstance(tree, dict):
        raise InvalidInputError(f"{path} must hold 'name: value' lines.")
    return tree


def load_inline_yaml(text: str, loader: Any = yaml.BaseLoader) -> Any:
    """Parse YAML that stands inside an argument or a string, where aliases are not allowed."""

    class AliasFreeLoader(_DepthLimit, loader):  # type: ignore[misc]
        def fetch_alias(self) -> None:
            raise AliasError

    return yaml.load(text, AliasFreeLoader)


def _iterate_sizes(tree: Any) -> Iterator[int]:
    """Yield each node's character count in `tree`, with its aliases expanded."""
    if isinstance(tree, str):
        yield 1 + len(tree)
        return
    yield 1
    for branch in [*tree, *tree.values()] if isinstance(tree, dict) else tree:
        yield from _iterate_sizes(branch)


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Turn an error in reading or parsing `path` into a one-line InvalidInputError."""
    try:
        yield
    except (OSError, yaml.YAMLError, RecursionError) as error:
        reason = " ".join(re.sub(r'in "<\w+ string>", ', "at ", str(error)).split())
        raise InvalidInputError(f"cannot read {path}: {reason}") from None


def validate_output_path(path: Path, suffix: str, setting: str, new: bool = False) -> None:
    """Require that `path`, the value of `setting`, has `suffix` and, if `new`, does not exist."""
    if path.suffix.lower() != suffix or not path.parent.is_dir() or (new and path.exists()):
        article = "a new" if new else "a"
        raise InvalidInputError(
            f"{setting} cannot be '{path}': name {article} {suffix} file in an existing directory."
        )


@contextmanager
def prefix_errors(path: Path | str) -> Iterator[None]:
    """Prefix the message of an InvalidInputError in the block with `path`."""
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{path}: {error}") from None


@contextmanager
def open_atomic(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` for writing, so that after a power cut it holds the old content or the new."""
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)  # In a directory from someone else, it could be a symlink.
    try:
        with draft.open("wb") as file:
            yield file
            sync_file(file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    directory_fd = os.open(path.parent, os.O_RDONLY)
    os.fsync(directory_fd)
    os.close(directory_fd)


def sync_file(file: IO[Any]) -> None:
    """Flush `file` to the disk."""
    file.flush()
    os.fsync(file.fileno())
