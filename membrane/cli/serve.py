import socket
import webbrowser
from contextlib import suppress
from typing import Annotated, Any

import typer

from membrane.bootstrap import Services
from membrane.cli.options import HomeOption
from membrane.cli.output import say
from membrane.errors import ConfigError
from membrane.state.user import User

OWNER = User(name="owner", role="admin")


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="With 0, any free one.")] = 8400,
    host: Annotated[str, typer.Option(help="Beyond loopback, put a proxy with TLS in front.")] = "127.0.0.1",
    open_: Annotated[bool, typer.Option("--open", help="Open the browser, signed in as the owner.")] = False,
    home: HomeOption = None,
) -> None:
    """Run the web inbox, the hooks and the sweep, until Ctrl-C."""
    import uvicorn

    from membrane.inbox.app import create_app
    from membrane.inbox.worker import GRACE

    with Services.open(home) as services, _listen(host, port) as listener:
        for graph in services.graphs:
            services.graph(graph)  # A missing key stops the start, and not the first review.
        shown = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        address = f"http://{shown}:{listener.getsockname()[1]}"
        say(f"The inbox is at {address}")
        if token := _owners_link(services, asked=open_):
            say(f"This link signs the owner in, once: {address}/sign-in?link={token}")
            if open_:
                webbrowser.open(f"{address}/sign-in?link={token}")
        # No access log, since a link's token would be in it.
        quiet: Any = {"log_level": "warning", "access_log": False, "server_header": False}
        config = uvicorn.Config(create_app(services), timeout_graceful_shutdown=GRACE, **quiet)
        with suppress(KeyboardInterrupt):  # Uvicorn raises it again once it has shut down.
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ConfigError(f"{host}:{port} can't be used: {error.strerror}. Give another --port.") from None


def _owners_link(services: Services, *, asked: bool) -> str | None:
    """Unasked only while nobody else could sign in."""
    with services.db.write() as tx:
        if not asked and any(user.name != OWNER.name and user.role != "intake" for user in tx.users.all()):
            return None
        if tx.users.get(OWNER.name) is None:
            tx.users.put(OWNER)
        return tx.users.issue(OWNER, "link")
