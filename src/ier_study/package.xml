<?xml version="1.0"?>
<package format="3">
  <name>ier_study</name>
  <version>0.1.0</version>
  <description>Sweeps, statistics and reports.</description>
  <maintainer email="maintainers@ier.invalid">IER maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>ier_core</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
