"""A run's figures as text, and as report.html: one file that needs no network and no script."""
