"""The twin's emulated camera: projection, rendering, a sensor model and a named-pipe device."""
