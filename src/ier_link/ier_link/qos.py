"""The QoS profiles that the nodes share."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# Every message is delivered. The depth holds the resends of a long step.
RELIABLE = QoSProfile(depth=64)
# Only the newest message counts, and a late subscriber gets it.
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Only the newest message counts. As a subscriber this suits any publisher.
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
# A late subscriber gets the last thousand messages.
HISTORY = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
