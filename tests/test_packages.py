"""What rosdep, pip and colcon are told covers what the code needs."""

import ast
import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path
from xml.etree import ElementTree

import grimp
import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PACKAGES = sorted(item.parent for item in ROOT.glob("src/*/setup.py"))
MODULES = {"opencv-contrib-python-headless": "cv2", "pyyaml": "yaml", "pyserial": "serial"}


def iterate_imports(package):
    for file in (package / package.name).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (item.name.partition(".")[0] for item in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


@pytest.mark.parametrize("package", PACKAGES, ids=lambda item: item.name)
def test_a_ros_install_gets_every_import(package):
    manifest = ElementTree.parse(package / "package.xml")
    by_rosdep = {item.text.removeprefix("python3-") for item in manifest.iter("exec_depend")}
    pins = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["cluster"]
    names = (re.split("[^\\w-]", pin)[0].lower() for pin in pins if "platform" not in pin)
    by_pip = {MODULES.get(name, name.replace("-", "_")) for name in names}
    known = by_rosdep | by_pip | sys.stdlib_module_names | {package.name}
    assert {item.lower() for item in iterate_imports(package)} - {
        item.lower() for item in known
    } == set()
    assert manifest.findtext("version") == PROJECT["version"]


@pytest.mark.parametrize("package", PACKAGES, ids=lambda item: item.name)
def test_a_colcon_build_without_symlinks_gets_every_file(package, tmp_path):
    build = sys.executable, "setup.py", "--quiet", "build_py", "--build-lib", tmp_path
    subprocess.run(build, cwd=package, check=True)

    def list_files(root):
        paths = (item for item in (root / package.name).rglob("*.*") if item.suffix != ".pyc")
        return {item.relative_to(root) for item in paths}

    assert list_files(tmp_path) == list_files(package)


def test_no_modules_form_an_import_cycle():
    """The graph includes imports in functions and under TYPE_CHECKING."""
    graph = grimp.build_graph(*(package.name for package in PACKAGES), cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len([*TopologicalSorter(imports).static_order()]) > 100  # A cycle raises CycleError.
