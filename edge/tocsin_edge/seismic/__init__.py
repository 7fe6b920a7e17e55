"""On-site earthquake warning. Only a gateway with an accelerometer imports any of it."""
