"""The panel widget: a run's state, plots, image and servos, and buttons for its services."""

import math
from functools import partial
from typing import Any

from python_qt_binding import QtCore, QtGui, QtWidgets
from rclpy.node import Node

from ier_core.storage.log_records import MODE_COLORS
from ier_core.system.console import format_number
from ier_core.training.agent_state import AgentState
from ier_rqt.plots import LossPlot, ReturnPlot
from ier_rqt.run_client import SERVICES, RunClient

_REFRESH_MILLISECONDS = 333
_MESSAGE_TIMEOUT = 3.0  # Seconds without a message, after which its publisher is shown as silent.
_ALARM_COLOR, _NEUTRAL_COLOR = "#c0392b", "#555555"
_IMAGE_SIZE = QtCore.QSize(400, 300)
_IMAGE_FORMATS = {"rgb8": QtGui.QImage.Format_RGB888, "bgr8": QtGui.QImage.Format_BGR888}
_SERVO_COLUMNS = ("Angle", "Load", "°C", "Volts", "State")
_BUTTON_LABELS = {"reset_episode": "Reset", "clear_emergency_stop": "Clear stop"}
_RUN_NODE_NAMES = ("ier_agent", "reward")  # A namespace with either node is listed.


class Panel(QtWidgets.QWidget):
    """Shows the run in the selected namespace, at first that of `node`. `node` must be spinning."""

    def __init__(self, node: Node) -> None:
        super().__init__(objectName="IerPanel", windowTitle="IER")
        self.setMinimumSize(1000, 640)
        self._node = node
        self.client = RunClient(node, node.get_namespace())
        self.namespace_box = QtWidgets.QComboBox(toolTip="The run's namespace")
        self.namespace_box.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToContents)
        self.namespace_box.addItem(node.get_namespace())
        self.namespace_box.currentTextChanged.connect(self._switch_namespace)
        self.status_label, self.service_label = _create_label(), _create_label()
        self.driver_label, self.image_label = _create_label(), _create_label()
        self.progress_bar = QtWidgets.QProgressBar(maximum=1000, value=0, format="")
        self.return_plot, self.loss_plot = ReturnPlot(), LossPlot()
        self.loss_plot.setXLink(self.return_plot)
        self.servo_table = _create_servo_table()
        self.buttons = {service: self._create_button(service) for service in SERVICES}
        self._build_layout()
        self._timer = QtCore.QTimer(self, interval=_REFRESH_MILLISECONDS, timeout=self._refresh)
        self._timer.start()

    def shut_down(self) -> None:
        """Stop refreshing, and destroy the subscriptions and service clients."""
        self._timer.stop()
        self.client.close()

    def _refresh(self) -> None:
        if not self._node.context.ok():  # Ctrl-C shuts ROS down before rqt closes its plugins.
            return
        client = self.client
        changed = client.poll_updates()
        messages, tables = client.latest_messages, client.tables
        self._show_status(messages.get("agent_status"))
        if changed & {"episodes", "evaluations"}:
            self.return_plot.show_rows(tables["episodes"].rows, tables["evaluations"].rows)
        if "losses" in changed:
            self.loss_plot.show_rows(tables["losses"].rows)
        for topic in changed & {"overlay", "image"}:
            self._show_image(messages[topic])
        self._show_servos(messages.get("servo_states"))
        for service, button in self.buttons.items():
            button.setEnabled(client.is_service_ready(service))
        self.service_label.setText(client.service_status)
        for name, namespace in self._node.get_node_names_and_namespaces():
            if name in _RUN_NODE_NAMES and self.namespace_box.findText(namespace) < 0:
                self.namespace_box.addItem(namespace)

    def _switch_namespace(self, namespace: str) -> None:
        self.client.close()
        self.client = RunClient(self._node, namespace)
        self.return_plot.show_rows([], [])
        self.loss_plot.show_rows([])
        self.image_label.clear()
        self.progress_bar.reset()

    def _create_button(self, service: str) -> QtWidgets.QPushButton:
        button = QtWidgets.QPushButton(
            _BUTTON_LABELS.get(service, service.replace("_", " ").capitalize())
        )
        button.setFocusPolicy(QtCore.Qt.NoFocus)  # An accidental key press must not move the rig.
        button.clicked.connect(partial(self._call_service, service))
        if service == "emergency_stop":
            button.setStyleSheet(
                f":enabled {{background: {_ALARM_COLOR}; color: white; font: bold}}"
            )
        return button

    def _call_service(self, service: str, checked: bool = False) -> None:
        self.client.call_service(service)

    def _build_layout(self) -> None:
        header_row, button_row = QtWidgets.QHBoxLayout(), QtWidgets.QHBoxLayout()
        header_row.addWidget(self.namespace_box)
        header_row.addWidget(self.status_label, 1)
        for button in self.buttons.values():
            button_row.addWidget(button)
        plot_column, rig_column = QtWidgets.QVBoxLayout(), QtWidgets.QVBoxLayout()
        plot_column.addWidget(self.return_plot, 2)
        plot_column.addWidget(self.loss_plot, 1)
        self.image_label.setFixedSize(_IMAGE_SIZE)
        self.servo_table.setFixedWidth(_IMAGE_SIZE.width())
        for widget in (self.image_label, self.driver_label, self.servo_table):
            rig_column.addWidget(widget)
        grid = QtWidgets.QGridLayout(self)
        grid.addLayout(header_row, 0, 0, 1, 2)
        grid.addWidget(self.progress_bar, 1, 0, 1, 2)
        grid.addLayout(plot_column, 2, 0)
        grid.addLayout(rig_column, 2, 1)
        grid.addLayout(button_row, 3, 0, 1, 2)
        grid.addWidget(self.service_label, 4, 0, 1, 2)
        grid.setColumnStretch(0, 1)

    def _show_status(self, status: Any) -> None:
        if status is None:
            text, color = "No agent in this namespace.", _NEUTRAL_COLOR
        elif (age := self.client.get_message_age("agent_status")) > _MESSAGE_TIMEOUT:
            text, color = f"The agent has been silent for {age:.0f} s.", _ALARM_COLOR
        elif status.message:
            text, color = f"{status.state.capitalize()}: {status.message}", _ALARM_COLOR
        else:
            is_training = status.state == AgentState.TRAINING
            activity = f"Training: {status.mode}" if is_training else status.state.capitalize()
            best_return = format_number(status.record)
            text = f"{activity}    Repeats left: {status.repeats_left}    Record: {best_return}"
            color = MODE_COLORS[status.mode] if is_training else _NEUTRAL_COLOR
        self.status_label.setText(text)
        style = f"background: {color}; color: white; font: bold; padding: 6px"
        if style != self.status_label.styleSheet():
            self.status_label.setStyleSheet(style)
        if status and status.steps:
            self.progress_bar.setValue(1000 * status.step // status.steps)
            self.progress_bar.setFormat(f"{status.step} of {status.steps} steps")

    def _show_image(self, message: Any) -> None:
        if image_format := _IMAGE_FORMATS.get(message.encoding):
            pixels = message.data.tobytes()
            image = QtGui.QImage(pixels, message.width, message.height, message.step, image_format)
            scaled_image = image.scaled(
                _IMAGE_SIZE, QtCore.Qt.KeepAspectRatio, QtCore.Qt.SmoothTransformation
            )
            self.image_label.setPixmap(QtGui.QPixmap.fromImage(scaled_image))

    def _show_servos(self, message: Any) -> None:
        self.servo_table.setVisible(message is not None)
        if message is None:
            self.driver_label.clear()
            return
        is_stale = self.client.get_message_age("servo_states") > _MESSAGE_TIMEOUT
        self.driver_label.setText(
            "The driver is silent." if is_stale else f"Servos {message.state}: {message.message}"
        )
        servos = [] if is_stale else message.servos
        self.servo_table.setRowCount(len(servos))
        self.servo_table.setVerticalHeaderLabels([servo.joint for servo in servos])
        for row, servo in enumerate(servos):
            state = ", ".join(servo.errors) or ("torque on" if servo.powered else "torque off")
            angle, load = f"{math.degrees(servo.position):.0f}°", f"{servo.load:.0%}"
            texts = angle, load, f"{servo.temperature:.0f}", f"{servo.voltage:.1f}", state
            for column, text in enumerate(texts):
                cell = QtWidgets.QTableWidgetItem(text)
                if servo.errors:
                    cell.setForeground(QtGui.QColor(_ALARM_COLOR))
                self.servo_table.setItem(row, column, cell)


def _create_label() -> QtWidgets.QLabel:
    return QtWidgets.QLabel(textFormat=QtCore.Qt.PlainText, wordWrap=True)


def _create_servo_table() -> QtWidgets.QTableWidget:
    table = QtWidgets.QTableWidget(0, len(_SERVO_COLUMNS))
    table.setHorizontalHeaderLabels(_SERVO_COLUMNS)
    table.horizontalHeader().setSectionResizeMode(QtWidgets.QHeaderView.Stretch)
    table.verticalHeader().setSectionResizeMode(QtWidgets.QHeaderView.Stretch)
    table.setEditTriggers(QtWidgets.QTableWidget.NoEditTriggers)
    return table
