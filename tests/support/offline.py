"""Keeps a process on loopback and away from any saved account. As a script, it runs `qdecide`."""

import ipaddress
import os
import sys


def is_loopback(host):
    try:
        return host in (None, "", "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if not is_loopback(host):
        raise OSError(f"tests may reach loopback only, not {host}")


def go_offline(home):
    sys.addaudithook(refuse_other_hosts)
    for name in list(os.environ):
        if name.startswith("QISKIT_IBM") or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(HOME=home, USERPROFILE=home)


if __name__ == "__main__":
    sys.addaudithook(refuse_other_hosts)
    from qdecide.experiments.cli.main import main

    sys.exit(main())
