<?xml version="1.0"?>
<package format="3">
  <name>ier_rqt</name>
  <version>0.1.0</version>
  <description>The rqt panel that monitors and controls a run.</description>
  <maintainer email="maintainers@ier.invalid">IER maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ier_core</exec_depend>
  <exec_depend>ier_interfaces</exec_depend>
  <exec_depend>ier_link</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-pyqtgraph</exec_depend>
  <exec_depend>python_qt_binding</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rqt_gui</exec_depend>
  <exec_depend>rqt_gui_py</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
    <rqt_gui plugin="${prefix}/plugin.xml"/>
  </export>
</package>
