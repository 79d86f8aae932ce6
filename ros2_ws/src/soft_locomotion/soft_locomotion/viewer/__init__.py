"""The live view in the browser. Only the modules that draw import viser."""
