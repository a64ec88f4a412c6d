from pathlib import Path

from setuptools import find_packages, setup

name = "ier_bringup"
setup(
    name=name,
    version="0.1.0",
    packages=find_packages(),
    extras_require={"test": ["pytest"]},
    package_data={"": ["*.rviz"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{name}"]),
        (f"share/{name}", ["package.xml"]),
        (f"share/{name}/launch", [str(path) for path in Path("launch").glob("*.launch.py")]),
    ],
    entry_points={
        "console_scripts": [
            "ier = ier_bringup.cli:main",
        ]
    },
)
