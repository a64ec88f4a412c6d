from setuptools import find_packages, setup

name = "ier_link"
setup(
    name=name,
    version="0.1.0",
    packages=find_packages(),
    extras_require={"test": ["pytest"]},
    package_data={"": ["*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{name}"]),
        (f"share/{name}", ["package.xml"]),
    ],
)
