"""The process-wide state of torch that a run uses: its thread count and its global generators."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import numpy as np
import torch
from numpy.typing import NDArray

from ier_core.errors import InvalidInputError

RngStates = dict[str, NDArray[np.uint8]]  # By device.
_RNG_MODULES: dict[str, ModuleType] = {"cpu": torch, "cuda": torch.cuda}


def select_device(requested_device: str) -> str:
    """Resolve the setting `device` to "cpu" or "cuda"."""
    if requested_device != "cpu" and torch.cuda.is_available():
        return "cuda"
    if requested_device == "cuda":
        raise InvalidInputError(
            "device cannot be 'cuda': PyTorch finds no GPU here. Give cpu or auto."
        )
    return "cpu"


class TorchContext:
    """A run's own states of torch's global generators, for the CPU and for `device`."""

    def __init__(self, seed: int, device: str) -> None:
        self._devices = {"cpu", device}
        self._is_active = False
        self._rng_states: RngStates = {
            name: torch.Generator(name).manual_seed(seed).get_state().numpy()
            for name in self._devices
        }

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Use the run's generator states and one intra-op thread, then restore the caller's.

        OpenMP's idle threads spin, which is slow beside a busy process. The compiled backend has
        its own threads; see docs/architecture.md. Nested calls have no effect.
        """
        if self._is_active:
            yield
            return
        thread_count = torch.get_num_threads()
        with self.preserve_rng():
            torch.set_num_threads(1)
            self._set_global_states(self._rng_states)
            self._is_active = True
            try:
                yield
            finally:
                self._rng_states, self._is_active = self._get_global_states(), False
                torch.set_num_threads(thread_count)

    @contextmanager
    def preserve_rng(self) -> Iterator[None]:
        """Undo the block's draws from the global generators, so that it changes no result."""
        states = self._get_global_states()
        try:
            yield
        finally:
            self._set_global_states(states)

    def state_dict(self) -> RngStates:
        with self.activate():
            return self._get_global_states()

    def load_state_dict(self, states: RngStates) -> None:
        """A run may have moved between devices, so `states` may lack one or have an extra one."""
        with self.activate():
            self._set_global_states(states)

    def _get_global_states(self) -> RngStates:
        return {name: _RNG_MODULES[name].get_rng_state().numpy() for name in sorted(self._devices)}

    def _set_global_states(self, states: RngStates) -> None:
        for name in self._devices & states.keys():
            _RNG_MODULES[name].set_rng_state(torch.tensor(states[name]))
