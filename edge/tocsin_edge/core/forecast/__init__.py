"""A model's answer as levels ahead, what it learns on site, and how warnings are scored."""
