<?xml version="1.0"?>
<package format="3">
  <name>ier_agent</name>
  <version>0.1.0</version>
  <description>The node that trains on whichever Env it finds.</description>
  <maintainer email="maintainers@ier.invalid">IER maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ier_core</exec_depend>
  <exec_depend>ier_interfaces</exec_depend>
  <exec_depend>ier_link</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
