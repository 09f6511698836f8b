"""The plugin's own fixtures, whether or not this checkout is the one that is installed."""

from ebbtide.testing.plugin import (  # noqa: F401
    ebbtide_async_client,
    ebbtide_client,
    ebbtide_clock,
    ebbtide_installation,
    ebbtide_settings,
)
