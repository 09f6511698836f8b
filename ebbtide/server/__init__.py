"""The HTTP API and the console: a thin layer over the client, with tokens in front of it."""
