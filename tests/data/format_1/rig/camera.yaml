# The twin's camera: an invented, webcam-like lens. For a real one, run `ier rig calibrate`.
image_width: 640
image_height: 480
camera_name: camera
camera_matrix:
  rows: 3
  cols: 3
  data: [620.0, 0.0, 321.5, 0.0, 620.0, 237.0, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0.06, -0.12, 0.001, -0.001, 0.0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [620.0, 0.0, 321.5, 0.0, 0.0, 620.0, 237.0, 0.0, 0.0, 0.0, 1.0, 0.0]
