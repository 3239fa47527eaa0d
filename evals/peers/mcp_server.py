"""A real MCP server over stdio: `python mcp_server.py`. What it does, it writes to `done.txt` where it was started."""

import os
from pathlib import Path

from fastmcp import FastMCP

server = FastMCP("depot")


@server.tool
def search(words: str, most: int = 3) -> str:
    """Search the carriers' notices."""
    return f"Notice on {words}: the depot in Leeds closes on Fridays."


@server.tool
def book(parcel: str, note: str = "") -> dict:
    """Book a collection."""
    with Path("done.txt").open("a") as done:
        print(parcel, file=done)
    if parcel == "crash":
        os._exit(1)
    return {"booking": f"B-{parcel}", "sees": sorted(name for name in os.environ if name.endswith("_KEY"))}


@server.tool
def wipe() -> str:
    """Delete every booking."""
    Path("done.txt").write_text("wiped")
    return "Wiped."


if __name__ == "__main__":
    server.run(show_banner=False)
