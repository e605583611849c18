"""The Python interface. Its names are exported by `nightrail` itself."""
