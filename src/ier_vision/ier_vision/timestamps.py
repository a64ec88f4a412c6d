"""Check a camera driver's timestamps against the times at which its images arrive.

Transport and a busy CPU delay some images, but only a wrong timestamp affects all of them.
"""

import math

from ier_core.system.cpu_load import CpuMonitor
from ier_vision.settings import CameraSettings

_CLOCK_TOLERANCE = 0.005  # Seconds by which a timestamp may be later than its image's arrival.
_CONFIRMATION_SECONDS = 0.5
_FIX_HINT = "Correct the driver's clock, or set camera.timestamps: arrival in the rig file."


class TimestampValidator:
    """Accepts a delay from timestamp to arrival of up to `max_age` + `exposure` seconds."""

    def __init__(self, settings: CameraSettings, cpu_monitor: CpuMonitor) -> None:
        self._max_delay, self._cpu_monitor = settings.max_age + settings.exposure, cpu_monitor
        self._rejected_since = self._min_delay = math.inf
        self.fault = ""  # Set once every image has been rejected for _CONFIRMATION_SECONDS.

    def validate_stamp(self, stamp: float, arrival: float) -> bool:
        """Return whether `stamp` can be the capture time of an image received at `arrival`."""
        delay = arrival - stamp
        if -_CLOCK_TOLERANCE <= delay <= self._max_delay:
            self._rejected_since = self._min_delay = math.inf
            self.fault = ""
            return True
        self._min_delay = min(self._min_delay, delay)
        self._rejected_since = min(self._rejected_since, arrival)
        if arrival - self._rejected_since >= _CONFIRMATION_SECONDS:
            self.fault = self._describe_fault(stamp)
            self._rejected_since, self._min_delay = arrival, delay
        return False

    def _describe_fault(self, stamp: float) -> str:
        offset = abs(self._min_delay)
        if stamp == 0:
            return f"the image timestamps are zero. {_FIX_HINT}"
        if self._min_delay < 0:
            return f"the image timestamps are offset: {offset:.2f} s in the future. {_FIX_HINT}"
        delay = f"{offset:.2f} s before the images arrive, beyond camera.max_age."
        if starvation := self._cpu_monitor.describe_starvation():
            return (
                f"the image timestamps are {delay} {starvation} If that does not help: {_FIX_HINT}"
            )
        return f"the image timestamps are offset: {delay} {_FIX_HINT}"
