<?xml version="1.0"?>
<package format="3">
  <name>ier_bringup</name>
  <version>0.1.0</version>
  <description>The ier command and the launch files.</description>
  <maintainer email="maintainers@ier.invalid">IER maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- rosdep has no fitting versions of the other Python packages: pyproject.toml pins them. -->
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>ier_agent</exec_depend>
  <exec_depend>ier_core</exec_depend>
  <exec_depend>ier_vision</exec_depend>
  <exec_depend>ier_dynamixel</exec_depend>
  <exec_depend>ier_gripper</exec_depend>
  <exec_depend>ier_link</exec_depend>
  <exec_depend>ier_rqt</exec_depend>
  <exec_depend>ier_sim</exec_depend>
  <exec_depend>ier_study</exec_depend>
  <exec_depend>ier_twin</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>python3-venv</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>robot_state_publisher</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <test_depend>launch_pytest</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>urdfdom</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
