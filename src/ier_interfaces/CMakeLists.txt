cmake_minimum_required(VERSION 3.20)
project(ier_interfaces C CXX)

if(SKBUILD)
  include(cmake/wheel.cmake)
endif()
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES builtin_interfaces std_msgs)

# ROS from PyPI lists include folders that existed only on the machine that built it.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
foreach(target IN LISTS imported)
  get_property(folders TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
  list(FILTER folders EXCLUDE REGEX "^/opt/python/|^/tmp/")
  set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${folders})
endforeach()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
