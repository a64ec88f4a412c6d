<?xml version="1.0"?>
<package format="3">
  <name>ier_core</name>
  <version>0.1.0</version>
  <description>Learners, replay, repetition, the training loop and the run directory. No ROS.</description>
  <maintainer email="maintainers@ier.invalid">IER maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- rosdep has no fitting versions of the other Python packages: pyproject.toml pins them. -->
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-platformdirs</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
