# The twin's true state, which no other node reads. Lists follow the rig file's servos.

std_msgs/Header header
float64[2] cube_point    # mm
bool held                # Both fingertips touch the cube, and nothing else does.
float64[] angles         # rad

# Each servo's commanded values; NaN while its torque is off.
float64[] goals          # rad
float64[] speed_limits   # rad/s
float64[] torque_limits  # Fractions of stall torque.
