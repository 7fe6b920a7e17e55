"""A `[[sensor]]` with peers, at work. Only a gateway that has one imports this."""
