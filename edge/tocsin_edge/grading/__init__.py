"""Damage grades for a survey of buildings. The host uses all of this but `grade`."""
