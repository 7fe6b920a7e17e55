"""The earthquake watch of a running gateway. It wires up `tocsin_edge.seismic`."""
