import os

os.environ.pop("ROS_PYTHON_CHECK_FIELDS")  # Users run without these checks, which are slow.
