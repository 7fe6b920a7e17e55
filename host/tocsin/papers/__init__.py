"""Replications of the two papers that Tocsin builds on, with their figures beside ours."""
