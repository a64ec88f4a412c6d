"""The panel in Qt, offscreen, on a live twin."""

import os

import pytest

os.environ["QT_QPA_PLATFORM"] = "offscreen"
pytest.importorskip("python_qt_binding", reason="needs a ROS 2 install with rqt")
pytest.importorskip("pyqtgraph")

from python_qt_binding.QtWidgets import QApplication

from ier_link.node import spinning
from ier_rqt.panel import Panel
from ier_rqt.plots import LossPlot
from ier_rqt.run_client import CsvBuffer
from support.polling import wait_until
from support.runs import read_csv_rows
from support.twin_graph import start_twin_graph, write_rig_file


@pytest.fixture(scope="module")
def application():
    return QApplication.instance() or QApplication([])


@pytest.mark.filterwarnings("error")
def test_loss_plot_accepts_a_learner_without_a_critic_loss(application):
    losses, plot = CsvBuffer(), LossPlot()
    losses.extend("step,critic_loss,actor_loss\n100,nan,1.5\n")
    losses.extend("200,nan,2.5\n")
    plot.show_rows(losses.rows)
    plot.grab()  # Paints it.
    assert plot.series["actor_loss"].getData()[1].tolist() == [1.5, 2.5]
    assert plot.series["critic_loss"].getData() == (None, None)


def test_a_panel_opened_late_shows_the_history_and_calls_services(application, node, tmp_path):
    run = tmp_path / "run"
    rig_file = write_rig_file(tmp_path, ("max_episode_steps: 20", "max_episode_steps: 2"))

    def process_events_until(condition):
        wait_until(lambda: application.processEvents() or condition(), 60)

    def click_button(service):
        process_events_until(panel.buttons[service].isEnabled)
        panel.buttons[service].click()
        process_events_until(
            lambda: (
                (text := panel.service_label.text()).startswith(service)
                and text != f"{service}: requested."
            )
        )

    with start_twin_graph(f"twin_rig:={rig_file}", f"run_dir:={run}") as graph, spinning(node):
        wait_until(lambda: len(read_csv_rows(run)) >= 2, 90)
        panel, namespace = Panel(node), graph.node.get_namespace()
        process_events_until(lambda: panel.namespace_box.findText(namespace) >= 0)
        assert panel.status_label.text() == "No agent in this namespace."
        assert not panel.buttons["emergency_stop"].isEnabled()
        panel.namespace_box.setCurrentText(namespace)

        click_button("pause")
        process_events_until(lambda: panel.status_label.text().startswith("Paused"))
        episodes = read_csv_rows(run)
        returns = [float(row["return"]) for row in episodes if row["fault"] == "0"]
        process_events_until(lambda: len(panel.client.tables["episodes"].rows) == len(episodes))
        assert panel.return_plot.series["explore"].getData()[1].tolist() == returns
        process_events_until(
            lambda: panel.image_label.pixmap() and panel.servo_table.rowCount() == 5
        )
        click_button("emergency_stop")
        process_events_until(
            lambda: (
                panel.driver_label.text().startswith("Servos stopped")
                and graph.are_fingers_disabled()
            )
        )
        click_button("reset_episode")
        assert "reset_episode failed: emergency stop" in panel.service_label.text()
        for service in ("clear_emergency_stop", "save", "resume"):
            click_button(service)
        process_events_until(lambda: panel.status_label.text().startswith("Training: explore"))
    process_events_until(lambda: "silent" in panel.status_label.text())
    panel.shut_down()
