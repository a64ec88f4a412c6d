# The IER paper's rig: a downward two-finger gripper, a 50 mm cube and a lift.
# Servo models, IDs, markers, speed, torque and the grasp follow the CARES lab's public code. The
# limits, the geometry and the reward are estimates, so copy this file and camera.yaml, then run
# `ier rig check`, `teach`, `calibrate` and `test` on the copy.
# Angles are degrees: a finger joint is 0 when straight, and positive towards the other finger.
# Lengths are millimetres from midway between the base joints, with y down.

format_version: 2

bus:
  port: /dev/ttyUSB0
  baud: 1000000
  servos:
    - {joint: left_base, id: 1, model: XL-320, zero_position: 512, limits: [-20, 15], max_velocity: 133, torque_limit: 0.2}
    - {joint: right_base, id: 2, model: XL-320, zero_position: 512, limits: [-20, 15], max_velocity: 133, torque_limit: 0.2, reversed: true}
    - {joint: left_tip, id: 3, model: XL-320, zero_position: 512, limits: [25, 55], max_velocity: 133, torque_limit: 0.2, reversed: true}
    - {joint: right_tip, id: 4, model: XL-320, zero_position: 512, limits: [25, 55], max_velocity: 133, torque_limit: 0.2}
    - {joint: lift, id: 5, model: XL330-M077, zero_position: 200, limits: [0, 300], max_velocity: 275, torque_limit: 0.4}

poses:
  open: [-20, -20, 25, 25]
  grasp: [0, 0, 44, 44]
  lowered: 0
  raised: 295

camera:
  source: /dev/video0
  calibration: camera.yaml
  width: 640
  height: 480

markers:
  dictionary: 4x4_50
  size: 18
  base_ids: [1, 2]
  finger_ids: [3, 4, 5, 6]
  cube_ids: [7, 8, 9, 10, 11, 12]
  cube_size: 50

geometry:
  spacing: 64
  proximal: 64
  distal: 35
  tip_radius: 8
  lift_depth: 190
  pinion_radius: 14

step:
  period: 0.25
  max_episode_steps: 20

recovery:
  max_attempts: 5
  max_faults_per_hour: 40

grip:
  max_cube_y: 130

reward:
  hold: 0.5
  per_mm: 0.25
  deadband: 2
