from setuptools import find_packages, setup

name = "ier_gripper"
setup(
    name=name,
    version="0.1.0",
    packages=find_packages(),
    extras_require={"test": ["pytest"]},
    package_data={"": ["rigs/*.yaml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{name}"]),
        (f"share/{name}", ["package.xml"]),
    ],
    entry_points={
        "console_scripts": [
            "reward = ier_gripper.nodes.reward:main",
            "reset_manager = ier_gripper.nodes.reset_manager:main",
            "scene = ier_gripper.nodes.scene:main",
            "camera = ier_gripper.nodes.camera:main",
            "aruco_tracker = ier_gripper.nodes.aruco_tracker:main",
            "dynamixel_driver = ier_gripper.nodes.dynamixel_driver:main",
        ]
    },
)
