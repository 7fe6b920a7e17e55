"""What people are told of an alarm, in their language and local time."""
