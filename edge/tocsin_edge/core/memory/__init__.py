"""What is kept of each channel: its history, its pace, the rules' windows, and any doubt."""
