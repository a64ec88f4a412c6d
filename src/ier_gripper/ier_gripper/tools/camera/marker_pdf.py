"""A printable PDF of the gripper's markers and the calibration board.

Positions are in mm from the top left of a page. Pages are A4, and their content also fits Letter.
"""

from collections.abc import Iterator
from typing import IO

import numpy as np
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path

from ier_vision.charuco import SQUARE_COUNTS, SQUARE_SIZE_MM, get_board_pattern
from ier_vision.detections import Image
from ier_vision.detector import get_marker_pattern
from ier_vision.settings import MarkerSettings

_PAGE_WIDTH, _PAGE_HEIGHT = 210, 297
_LEFT, _TOP, _RIGHT, _BOTTOM = 15, 38, 195, 268  # The content area.
_ROW_GAP = 9
_MM_PER_INCH = 25.4
_CELL_OUTLINE = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])


class PdfPage:
    """A page with a `title` and a 100 mm scale bar."""

    def __init__(self, title: str) -> None:
        self.figure = Figure(figsize=(_PAGE_WIDTH / _MM_PER_INCH, _PAGE_HEIGHT / _MM_PER_INCH))
        self._axes = self.figure.add_axes(
            (0, 0, 1, 1), xlim=(0, _PAGE_WIDTH), ylim=(_PAGE_HEIGHT, 0)
        )
        self._axes.axis("off")
        self.draw_text(title, _LEFT, 19, font_size=10)
        self._axes.add_patch(Rectangle((_LEFT, 23), 100, 2, color="black", linewidth=0))
        self.draw_text("This bar must measure 100 mm.", _LEFT + 103, 25)

    def draw_text(self, text: str, x: float, y: float, font_size: float = 7) -> None:
        self._axes.text(x, y, text, fontsize=font_size)

    def draw_cut_line(self, x: float, y: float, size: float) -> None:
        self._axes.add_patch(Rectangle((x, y), size, size, fill=False, color="0.75", linewidth=0.3))

    def draw_pattern(self, pattern: Image, x: float, y: float, width: float) -> None:
        """Draw the black cells of `pattern` as one path, so that no seams show between them."""
        black_cells = np.argwhere(pattern.T == 0)
        squares = (black_cells[:, None] + _CELL_OUTLINE) * width / pattern.shape[1] + (x, y)
        path = Path.make_compound_path(*(Path(square, closed=True) for square in squares))
        self._axes.add_patch(PathPatch(path, color="black", linewidth=0, snap=False))


def write_pdf(markers: MarkerSettings, file: IO[bytes]) -> None:
    """Write the marker pages, then the board's page."""
    with PdfPages(file) as pdf:
        for page in (*build_marker_pages(markers), build_board_page()):
            pdf.savefig(page.figure)


def build_marker_pages(markers: MarkerSettings) -> list[PdfPage]:
    """Lay out every marker in rows, with a caption and a cut line."""
    title = f"ArUco {markers.dictionary}, {markers.size:g} mm. Cut along the gray lines."
    pages = [PdfPage(title)]
    x, y, row_height = float(_LEFT), float(_TOP), 0.0
    for marker_id, location, label_size in _iterate_labels(markers):
        if x + label_size > _RIGHT:
            x, y, row_height = _LEFT, y + row_height + _ROW_GAP, 0
        if y + label_size > _BOTTOM:
            pages.append(PdfPage(title))
            x, y, row_height = _LEFT, _TOP, 0
        page, margin = pages[-1], (label_size - markers.size) / 2
        page.draw_text(f"{marker_id}: {location}", x, y - 1.5)
        page.draw_cut_line(x, y, label_size)
        pattern = get_marker_pattern(markers, marker_id)
        page.draw_pattern(pattern, x + margin, y + margin, markers.size)
        x, row_height = x + max(label_size, 24) + 6, max(row_height, label_size)
    return pages


def build_board_page() -> PdfPage:
    """Return the page with the ChArUco board."""
    page = PdfPage("The board for `ier rig calibrate`. Glue it to a flat surface.")
    width = SQUARE_COUNTS[0] * SQUARE_SIZE_MM
    page.draw_pattern(get_board_pattern(), (_PAGE_WIDTH - width) / 2, _TOP, width)
    return page


def _iterate_labels(markers: MarkerSettings) -> Iterator[tuple[int, str, float]]:
    """Yield each marker's ID, mounting location, and size including its white margin."""
    locations = dict.fromkeys(markers.tracked_ids, "finger")
    id_pairs = (markers.finger_ids[-4:-2], markers.finger_ids[-2:], markers.base_ids)
    for id_pair, part in zip(id_pairs, ("tip servo", "fingertip", "base servo"), strict=True):
        locations |= zip(id_pair, (f"left {part}", f"right {part}"), strict=False)
    for marker_id, location in locations.items():
        yield marker_id, location, markers.size * 4 / 3
    for marker_id in markers.cube_ids:
        yield marker_id, "a cube face, centered", min(markers.cube_size, _RIGHT - _LEFT)
