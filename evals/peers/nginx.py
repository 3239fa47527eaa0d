"""A throwaway nginx with `deploy/nginx.conf`, in which only addresses and paths are replaced."""

import os
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

import httpx
import trustme

from evals.peers import NotInstalled, free_port, wait_for

SHIPPED = Path(__file__).parents[2] / "deploy/nginx.conf"
PAGE, INBOX = "returns.shop.example", "inbox.shop.example"
STAFF, CUSTOMER = "127.0.0.2", "127.0.0.3"  # Where they come from.

_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


class Nginx:
    def __init__(self):
        self._program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self._program:
            raise NotInstalled("nginx is not installed: apt install nginx-light.")
        self.port, self.plain_port, self.inbox_port, self.page_port = (free_port() for _ in range(4))
        self._authority = trustme.CA()

    def __enter__(self):
        self._folder = folder = Path(tempfile.mkdtemp(prefix="membrane-nginx-"))
        folder.chmod(0o755)  # Its workers may run as another user.
        for name in (PAGE, INBOX):
            (folder / name).mkdir()
            issued = self._authority.issue_cert(name)
            issued.cert_chain_pems[0].write_to_path(folder / name / "fullchain.pem")
            issued.private_key_pem.write_to_path(folder / name / "privkey.pem")
        config = SHIPPED.read_text()
        for old, new in {
            "listen [::]": "# listen [::]",
            "/var/www/html": str(folder),
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "listen 80": f"listen 127.0.0.1:{self.plain_port}",
            ":8400;": f":{self.inbox_port};",
            ":8401;": f":{self.page_port};",
            "192.0.2.0/24": STAFF,
            "/etc/letsencrypt/live": str(folder),
            "/var/log/nginx": str(folder),
        }.items():
            config = config.replace(old, new)
        paths = "".join(f"{name}_temp_path {folder}/{name};" for name in _TEMPORARY)
        around = f"daemon off; pid {folder}/pid; events {{}} http {{ access_log {folder}/all.log; {paths}\n{config} }}"
        (folder / "nginx.conf").write_text(around)
        self._process = subprocess.Popen([self._program, "-e", folder / "errors.log", "-c", folder / "nginx.conf"])
        wait_for(self.port, self._process)
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()
        shutil.rmtree(self._folder)

    def client(self, name, source):
        """It reaches that name on loopback, and checks its certificate."""
        self._authority.configure_trust(context := ssl.create_default_context())

        def on_loopback(request):
            request.url = request.url.copy_with(host="127.0.0.1", port=self.port)
            request.headers["Host"], request.extensions["sni_hostname"] = name, name

        transport = httpx.HTTPTransport(verify=context, local_address=source)
        hooks = {"request": [on_loopback]}
        return httpx.Client(base_url=f"https://{name}", transport=transport, event_hooks=hooks, timeout=60)

    def publish(self, path, text):
        """As certbot does, in the web root."""
        (file := self._folder / path.lstrip("/")).parent.mkdir(parents=True)
        file.write_text(text)

    def logs(self):
        return "".join(path.read_text() for path in self._folder.glob("*.log"))
