"""Each of the home's graphs under its own name, such as `membrane.server.graphs:refund`."""

from membrane.runtime.compiling import compile_graph
from membrane.server import services

globals().update({name: compile_graph(services().definition(name)) for name in services().graphs})
