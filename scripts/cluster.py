"""Runs a command with an sccache scheduler, worker and client of its own, on the loopback address.

sudo .venv/bin/python scripts/cluster.py nvshim doctor
sudo .venv/bin/python scripts/cluster.py      # a shell

It needs root and bubblewrap, as every worker does, and `pip install sccache`.
"""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from nvshim.support.errors import NvshimError  # noqa: E402
from nvshim.toolkit.toolchain import NVSHIM  # noqa: E402

HOST = "127.0.0.1"
SEARCH_PATH = f"{Path(sys.executable).parent}:{os.environ.get('PATH', os.defpath)}"
START_SECONDS = 30
SCHEDULER = """public_addr = "{scheduler}"
client_auth = {{ type = "token", token = "{client_token}" }}
server_auth = {{ type = "token", token = "{worker_token}" }}
"""
WORKER = """public_addr = "{worker}"
scheduler_url = "http://{scheduler}"
scheduler_auth = {{ type = "token", token = "{worker_token}" }}
cache_dir = "toolchains"
builder = {{ type = "overlay", build_dir = {builds}, bwrap_path = {bubblewrap} }}
"""


@dataclass(frozen=True)
class Cluster:
    variables: dict[str, str]  # that lead `sccache` to it
    worker: subprocess.Popen[bytes]
    client: subprocess.Popen[bytes]  # sccache's server, which runs a build's local steps


def obstacle() -> str | None:
    """Why no worker can start here."""
    if os.geteuid():
        return "sccache-dist's workers need root"
    for program, package in (("sccache-dist", "PyPI's sccache"), ("bwrap", "bubblewrap")):
        if not shutil.which(program, path=SEARCH_PATH):
            return f"{program} is missing: install {package}"
    return None


@contextmanager
def started(pack_options: Sequence[str] = ()) -> Iterator[Cluster]:
    """Everything lies in a private folder, and ends with the `with`."""
    tools = Path(shutil.which("sccache-dist", path=SEARCH_PATH) or "").parent
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="nvshim-cluster-")))
        scheduler, worker, client = _free_ports(3)
        fields = {
            "scheduler": f"{HOST}:{scheduler}",
            "worker": f"{HOST}:{worker}",
            "client_token": secrets.token_hex(),
            "worker_token": secrets.token_hex(),
            "builds": json.dumps(str(folder / "builds"), ensure_ascii=False),
            "bubblewrap": json.dumps(shutil.which("bwrap", path=SEARCH_PATH), ensure_ascii=False),
        }
        (folder / "scheduler.toml").write_text(SCHEDULER.format(**fields))
        (folder / "server.toml").write_text(WORKER.format(**fields))
        (folder / "token").write_text(fields["client_token"])
        url = f"http://{fields['scheduler']}"
        options = f"--scheduler={url}", "--token-file=token", "--level=0", *pack_options
        subprocess.run(
            [*NVSHIM, "dist", "pack", *options, "."],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        variables = {
            "PATH": f"{tools}:{os.environ.get('PATH', os.defpath)}",
            "SCCACHE_CONF": str(folder / "sccache.toml"),
            "SCCACHE_SERVER_PORT": str(client),
            "SCCACHE_DIR": str(folder / "cache"),
        }
        # Nothing of the user's own sccache, such as a shared cache or a proxy, may take part.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SCCACHE_")}
        environment = inherited | variables | {"XDG_CACHE_HOME": str(folder), "NO_PROXY": HOST}
        environment |= {"SCCACHE_NO_DAEMON": "1", "SCCACHE_IDLE_TIMEOUT": "0"}
        environment["SCCACHE_LOG"] = os.environ.get("SCCACHE_LOG", "warn")

        def start(
            words: list[str], is_ready: Callable[[], object], **more: str
        ) -> subprocess.Popen[bytes]:
            program = subprocess.Popen(
                words, cwd=folder, env=environment | more, process_group=0, stdin=subprocess.DEVNULL
            )
            stack.callback(program.wait)
            stack.callback(program.kill)
            _await(program, is_ready)
            return program

        def daemon(role: str) -> list[str]:
            return [str(tools / "sccache-dist"), role, "--config", f"{role}.toml"]

        start(daemon("scheduler"), lambda: _status(url))
        yield Cluster(
            variables,
            start(daemon("server"), lambda: _status(url)["num_servers"] and _listens(worker)),
            start([str(tools / "sccache")], lambda: _listens(client), SCCACHE_START_SERVER="1"),
        )


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


def _status(url: str) -> dict[str, int]:
    request = Request(f"{url}/api/v1/scheduler/status", headers={"Accept": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=START_SECONDS) as answer:
        return dict(json.load(answer))


def _listens(port: int) -> bool:
    with socket.create_connection((HOST, port)):
        return True


def _await(program: subprocess.Popen[bytes], is_ready: Callable[[], object]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while program.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            if is_ready():
                return
        time.sleep(0.05)
    raise NvshimError(f"{program.args} did not start")


def main(command: list[str]) -> int | str:
    if why := obstacle():
        return f"cluster.py: {why}"
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the daemons end too
    try:
        with started() as cluster:
            shell = [os.environ.get("SHELL", "/bin/sh")]
            return subprocess.run(command or shell, env=os.environ | cluster.variables).returncode
    except (NvshimError, OSError, subprocess.CalledProcessError) as error:
        return f"cluster.py: {error}"
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
