"""From a run to what goes on a device: source code, a signed bundle or firmware."""
