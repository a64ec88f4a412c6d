# What one camera frame shows. Millimetres start midway between the two base markers, with x
# towards the right one and y down, so `points` and the cube need both of those in view.

std_msgs/Header header  # Stamped when the frame was exposed.

int32[] ids             # The gripper's markers that were seen.
float64[] pixels        # u, v of each one's centre.
float64[] points        # x, y of each one's centre in mm, or empty.

bool cube_seen
float64[2] cube_pixel
float64[2] cube_point   # The cube's centre in mm.
float64 cube_angle      # Radians from x towards y, from -pi/4 to pi/4.
int32 cube_face         # The marker that faces the camera most squarely.
bool cube_turned        # No face is square to the camera, so the centre may be several mm out.

int32[] ambiguous       # Markers ignored for being in two places at once.
