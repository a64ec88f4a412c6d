"""The panel as an rqt plugin."""

from typing import Any

from rqt_gui_py.plugin import Plugin

from ier_rqt.panel import Panel


class IerPlugin(Plugin):
    """Shows a Panel on the node that rqt spins."""

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self.panel = Panel(context.node)
        context.add_widget(self.panel)

    def shutdown_plugin(self) -> None:
        self.panel.shut_down()
