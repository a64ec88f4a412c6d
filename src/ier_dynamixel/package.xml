<?xml version="1.0"?>
<package format="3">
  <name>ier_dynamixel</name>
  <version>0.1.0</version>
  <description>The Dynamixel bus, control tables and driver, for any joints.</description>
  <maintainer email="maintainers@ier.invalid">IER maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- rosdep has no fitting versions of the other Python packages: pyproject.toml pins them. -->
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>ier_core</exec_depend>
  <exec_depend>ier_interfaces</exec_depend>
  <exec_depend>ier_link</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
