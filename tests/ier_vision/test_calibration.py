import cv2
import numpy as np
import pytest
import yaml

from ier_core.errors import InvalidInputError
from ier_vision.calibration import read_calibration
from support.camera_helpers import RIG


def test_undistort_points_inverts_projection():
    points = np.array([[0.4, -0.3, 1], [-0.1, 0.2, 1]])
    normalized = RIG.calibration.undistort_points(RIG.calibration.project_points(points))
    assert normalized == pytest.approx(points[:, :2], abs=1e-6)


def test_yaml_has_the_entries_that_the_ros_parser_requires():
    entries = yaml.safe_load(RIG.calibration.to_yaml())
    shapes = {
        name: (block["rows"], block["cols"], len(block["data"]))
        for name, block in entries.items()
        if isinstance(block, dict)
    }
    assert (entries["image_width"], entries["image_height"]) == (640, 480)
    assert shapes == {
        "camera_matrix": (3, 3, 9),
        "distortion_coefficients": (1, 5, 5),
        "rectification_matrix": (3, 3, 9),
        "projection_matrix": (3, 4, 12),
    }


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("image_width", "width", "'image_width' is missing"),
        ("plumb_bob", "equidistant", "distortion_model cannot be 'equidistant'"),
        ("distortion_model", "distorsion_model", "Nearest: distortion_model"),
        ("[620.0, 0.0, 321.5, 0.0, 620", "[0, 0.0, 321.5, 0.0, 620", "focal length"),
        ("[620.0, 0.0, 321.5, 0.0, 620", "[321.5, 0.0, 620", "not a camera_info file"),
        ("0.06, ", "0.06, 0, ", "4, 5, 8, 12 or 14 distortion coefficients; got 6"),
    ],
)
def test_an_invalid_file_is_rejected_with_its_name_and_cause(tmp_path, old, new, expected):
    path = tmp_path / "intrinsics.yaml"
    path.write_text(RIG.calibration.to_yaml().replace(old, new))
    with pytest.raises(InvalidInputError, match=f"intrinsics.yaml.*{expected}"):
        read_calibration(path)


def write_file_storage(path, distortion, **entries):
    entries = entries or {"image_width": 640, "image_height": 480}
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    storage.writeComment("flags: +fix_principal_point")
    storage.write("camera_matrix", RIG.calibration.matrix)
    storage.write("distortion_coefficients", np.array([distortion], float))
    for key, value in entries.items():
        storage.write(key, value)
    storage.release()
    return path


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
@pytest.mark.parametrize(
    ("count", "zero_count"), [(4, 0), (5, 0), (8, 0), (8, 6), (12, 0), (14, 0)]
)
def test_file_storage_projects_as_opencv_does(tmp_path, suffix, count, zero_count):
    distortion = np.array([-0.1, 0.05, *np.linspace(0.001, 0.009, count - 2), *[0] * zero_count])
    path = write_file_storage(tmp_path / f"camera.{suffix}", distortion)
    path.write_text(f"# Rig 2\n{path.read_text()}", "utf-8-sig", newline="\r\n")
    (tmp_path / "copy.yaml").write_text(read_calibration(path).to_yaml())
    calibration = read_calibration(tmp_path / "copy.yaml")

    points, origin = np.array([[0.4, -0.3, 1], [-0.1, 0.2, 1]]), np.zeros(3)
    pixels = cv2.projectPoints(points, origin, origin, RIG.calibration.matrix, distortion)[0][:, 0]
    assert calibration.project_points(points) == pytest.approx(pixels)
    assert calibration.undistort_points(pixels) == pytest.approx(points[:, :2], abs=1e-6)
    assert len(calibration.distortion) == max(count, 5)


def test_the_keys_of_opencvs_interactive_calibration_are_read(tmp_path):
    path = write_file_storage(tmp_path / "camera.xml", [0.1, 0, 0, 0, 0], cameraResolution=0)
    text = path.read_text().replace("camera_matrix", "cameraMatrix").replace(">0<", ">640 480<")
    path.write_text(text.replace("distortion_coefficients", "dist_coeffs"))
    calibration = read_calibration(path)
    assert (calibration.width, calibration.height, calibration.distortion[0]) == (640, 480, 0.1)


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ({"fisheye_model": 1}, "cannot be 'fisheye'"),
        ({"distortion_model": "equidistant"}, "cannot be 'equidistant'"),
        ({"xi": 1.2}, "cannot be 'omnidirectional'"),
        ({}, "may be a fisheye's"),
    ],
)
def test_other_lens_models_are_rejected_by_name(tmp_path, entries, expected):
    path = write_file_storage(
        tmp_path / "camera.yml", [0.1, 0, 0.05, 0], image_width=640, image_height=480, **entries
    )
    with pytest.raises(InvalidInputError, match=expected):
        read_calibration(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<?xml version="1.0"?>\n<opencv_storage><image_width>6', "cannot read"),
        ("%YAML:1.0\n---\n", "cannot read"),
        ("%YAML:1.0\n---\nimage_width: 640\nimage_width: 320\n", "set twice"),
        ("%YAML:1.0\n---\na: " + "[" * 100_000, "over the limit"),
    ],
    ids=["truncated", "empty", "duplicate", "nested"],
)
def test_malformed_file_storage_is_rejected(tmp_path, text, expected):
    (tmp_path / "camera.yml").write_text(text)
    with pytest.raises(InvalidInputError, match=expected):
        read_calibration(tmp_path / "camera.yml")
