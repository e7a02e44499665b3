"""The Ray that a plain ``projbench run`` starts for itself."""

import ipaddress
import os
import signal
import subprocess

import psutil
import pytest

from projbench import load_results
from tests.helpers import command, running, spy, wait_for

pytestmark = pytest.mark.slow

# Notes every address that any Python process of the run connects to or looks up.
AUDIT = """
import os, sys
def note(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        target = arguments[0] if event == "socket.getaddrinfo" else arguments[1]
        host = target[0] if isinstance(target, tuple) else target
        if event == "socket.getaddrinfo" or isinstance(target, tuple):
            with open(os.environ["CONTACTS"], "a") as file:
                print(host, file=file)
            if host not in ("127.0.0.1", "::1", "localhost", None):
                raise OSError("refused by the test")
sys.addaudithook(note)
open(os.environ["CONTACTS"], "a").close()
"""


def is_loopback(address):
    address = ipaddress.ip_address(address)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def start(tmp_path, *options, **environment):
    arguments = ["run", "--dataset", "blobs", "--repeats", 1, "--out", tmp_path / "run", *options]
    return psutil.Popen(
        command(*arguments),
        env=os.environ | environment,
        # A shell's background job would inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stderr=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def stored(tmp_path):
    return list((tmp_path / "run" / "trials").glob("*.json"))


def test_it_is_private_contacts_nothing_and_leaves_nothing(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(AUDIT)
    (home := tmp_path / "home").mkdir()
    driver = start(
        tmp_path,
        "--method",
        spy("First", seconds=0.7),
        "--sizes",
        "100,200,300",
        PYTHONPATH=str(tmp_path),
        CONTACTS=str(tmp_path / "contacts"),
        HOME=str(home),
        RAY_ADDRESS="no such cluster",
    )
    wait_for(lambda: stored(tmp_path))
    family = [driver, *driver.children(recursive=True)]
    sockets = [
        connection for process in running(family) for connection in process.net_connections()
    ]
    assert sum(connection.status == psutil.CONN_LISTEN for connection in sockets) >= 3
    assert all(is_loopback(end.ip) for each in sockets for end in (each.laddr, each.raddr) if end)
    assert not any("dashboard.py" in " ".join(process.cmdline()) for process in running(family))
    _, errors = driver.communicate(timeout=120)
    assert driver.returncode == 0, errors
    assert not running(family)
    assert set((tmp_path / "contacts").read_text().split()) <= {
        "127.0.0.1",
        "::1",
        "localhost",
        "None",
    }
    assert not (home / ".ray").exists()
    assert "ray" not in errors.lower()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_driver_keeps_what_finished_and_leaves_no_process(tmp_path, how):
    log = tmp_path / "log"
    driver = start(tmp_path, "--method", spy("Faulty", how="hang", log=log), "--sizes", "100,200")
    wait_for(lambda: log.exists() and stored(tmp_path))
    family = driver.children(recursive=True)
    os.killpg(driver.pid, how) if how == signal.SIGINT else driver.send_signal(how)
    _, errors = driver.communicate(timeout=60)
    assert driver.returncode != 0
    assert "Traceback" not in errors
    wait_for(lambda: not running(family), 20)
    assert load_results(tmp_path / "run")["n_samples"].tolist() == [100]
