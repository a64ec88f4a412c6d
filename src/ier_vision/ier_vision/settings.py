"""Camera and marker settings: the `camera` and `markers` sections of a rig file."""

from dataclasses import dataclass
from typing import Literal

from ier_core.config.schema import setting
from ier_core.errors import InvalidInputError

_DICTIONARY_SIZE = 50


@dataclass(frozen=True)
class CameraSettings:
    """The image source, its fixed controls, and how its timestamps are interpreted."""

    source: str = setting(
        "/dev/video0", "A V4L2 device, preferably by its /dev/v4l/by-id/ path, or a video file."
    )
    calibration: str = setting(
        "camera.yaml", "The camera_info or FileStorage file, relative to the rig file."
    )
    width: int = setting(640, "Image width in pixels.", low=160, high=4096)
    height: int = setting(480, "Image height in pixels.", low=120, high=4096)
    fps: float = setting(20.0, "Frames per second.", low=1, high=240)
    focus: int | None = setting(30, "Fixed focus, in device units; null for a fixed lens.", low=0)
    exposure: float = setting(0.008, "Fixed exposure time in seconds.", above=0, high=1)
    max_age: float = setting(
        0.15, "Seconds after its capture at which a frame is dropped as stale.", low=0.02, high=1
    )
    latency: float = setting(
        0.0,
        "Seconds by which a frame's timestamp lags its exposure. It is subtracted.",
        low=0,
        high=0.5,
        omit_default=True,
    )
    timestamps: Literal["driver", "arrival"] = setting(
        "driver",
        "The source of a frame's timestamp: the camera driver, or its arrival at the tracker.",
        omit_default=True,
    )


@dataclass(frozen=True)
class MarkerSettings:
    """Two base markers that define the reference frame, moving markers, and a marked cube."""

    dictionary: Literal["4x4_50", "5x5_50", "6x6_50"] = setting("4x4_50", "The ArUco dictionary.")
    size: float = setting(18.0, "Side length of a marker's black square in mm.", low=5, high=100)
    base_ids: tuple[int, int] = setting(
        (1, 2),
        "The left and right markers that define the reference frame. They are level and fixed.",
        low=0,
    )
    finger_ids: tuple[int, ...] = setting(
        (3, 4, 5, 6), "The moving markers to track, from base to tip, left before right.", low=0
    )
    cube_ids: tuple[int, ...] = setting((7, 8, 9, 10, 11, 12), "One marker per cube face.", low=0)
    cube_size: float = setting(50.0, "The cube's edge length in mm.", low=10, high=200)
    work_area: tuple[float, float, float, float] = setting(
        (-70.0, 50.0, 70.0, 130.0), "The overlay's rectangle: left, top, right, bottom in mm."
    )
    max_base_shift: float = setting(
        4.0, "Pixels that a base marker may shift before the camera counts as moved.", above=0
    )

    def __post_init__(self) -> None:
        ids = self.all_ids
        if len(set(ids)) < len(ids) or max(ids) >= _DICTIONARY_SIZE:
            raise InvalidInputError(
                f"markers: the IDs {list(ids)} must all differ and be below {_DICTIONARY_SIZE}."
            )
        if not self.cube_ids:
            raise InvalidInputError(
                "markers.cube_ids is empty: list the markers on the cube's faces."
            )
        if self.size >= self.cube_size:
            raise InvalidInputError(
                "markers.size must be less than markers.cube_size; "
                f"got {self.size:g} mm and {self.cube_size:g} mm."
            )

    @property
    def tracked_ids(self) -> tuple[int, ...]:
        """The markers whose own positions are reported: the base markers, then the moving ones."""
        return self.base_ids + self.finger_ids

    @property
    def all_ids(self) -> tuple[int, ...]:
        """The tracked markers, then the cube's."""
        return self.tracked_ids + self.cube_ids

    @property
    def work_area_corners(self) -> list[tuple[float, float]]:
        """The corners of `work_area` in mm, clockwise from the top left."""
        left, top, right, bottom = self.work_area
        return [(left, top), (right, top), (right, bottom), (left, bottom)]
