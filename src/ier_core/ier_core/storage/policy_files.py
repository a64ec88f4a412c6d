"""policy_final.npz and policy_best.npz, which are never replaced by an older or worse policy."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ier_core.storage import npz_io


class PolicyFile:
    """The .npz file at `path`. Only content whose `key` is at least as high replaces it."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self._key = path, key
        self.content: dict[str, Any] | None = None  # None if the file is missing or damaged.
        with suppress(npz_io.CorruptFileError):
            content = npz_io.load_tree(path)
            self.content = content if key in content else None

    @property
    def value(self) -> float:
        """The stored value of `key`, or -inf without a valid file."""
        return self.content[self._key] if self.content else float("-inf")

    def update(self, content: dict[str, Any]) -> None:
        """Save `content`, unless its value of `key` is below the stored one."""
        if content[self._key] >= self.value:
            npz_io.save_tree(self.path, content)
            self.content = content
