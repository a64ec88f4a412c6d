<library path="ier_rqt">
  <class name="IER" type="ier_rqt.plugin.IerPlugin" base_class_type="rqt_gui_py::Plugin">
    <description>Watch and steer a training run.</description>
    <qtgui>
      <group><label>Visualization</label></group>
      <label>IER</label>
      <statustip>Watch and steer a training run.</statustip>
    </qtgui>
  </class>
</library>
