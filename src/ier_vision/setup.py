from setuptools import find_packages, setup

name = "ier_vision"
setup(
    name=name,
    version="0.1.0",
    packages=find_packages(),
    extras_require={"test": ["pytest"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{name}"]),
        (f"share/{name}", ["package.xml"]),
    ],
)
