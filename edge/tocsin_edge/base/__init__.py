"""Plumbing that the gateway, the compiler and the host share: errors, files, times and units."""
