"""Thin layers that fit the client to what agents run on."""
