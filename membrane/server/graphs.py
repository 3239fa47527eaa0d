"""Each of the home's graphs under its own name, such as `membrane.server.graphs:refund`."""

from membrane.server import services

globals().update({name: services().definition(name).compile() for name in services().graphs})
