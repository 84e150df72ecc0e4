"""The HTTP API. `urls.py` puts the routers together."""
