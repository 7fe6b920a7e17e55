"""Radio networks that publish each uplink as JSON, inside an envelope of their own."""
