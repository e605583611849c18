"""Running nightrail in a fork of a process that has imported it already, as imports are most of a short command."""

import atexit
import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pkgutil import walk_packages

SECONDS = 120
PRELOADED = ("core", "config", "workspace", "journal", "engine", "backlog", "sdk", "cli")
idle = []


def run_warm(args, cwd, env):
    """Like `subprocess.run`, for an environment that changes nothing in how Python starts."""
    line = idle.pop() if idle else _start()
    (out, to_out), (err, to_err) = os.pipe(), os.pipe()
    socket.send_fds(line, [json.dumps([list(map(str, args)), str(cwd), env]).encode()], [to_out, to_err])
    os.close(to_out)
    os.close(to_err)
    with ThreadPoolExecutor() as pool:
        stdout, stderr = pool.map(_read, (out, err))
    code = int(line.recv(16))
    idle.append(line)
    assert code != -signal.SIGALRM, f"it took over {SECONDS} s:\n{stdout}{stderr}"
    return subprocess.CompletedProcess(args, code, stdout, stderr)


def _start():
    line, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with far_end:
        argv = [sys.executable, "-P", __file__]
        os.posix_spawn(argv[0], argv, {"LANG": "C.UTF-8"}, file_actions=[(os.POSIX_SPAWN_DUP2, far_end.fileno(), 0)])
    return line


def _read(descriptor):
    with open(descriptor, errors="replace") as stream:
        return stream.read()


def _serve():
    for name in PRELOADED:
        package = import_module(f"nightrail.{name}")
        for module in walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    gc.freeze()
    line = socket.socket(fileno=os.dup(0))
    while (request := socket.recv_fds(line, 1 << 18, 2))[0]:
        message, streams, *_ = request
        if not (child := os.fork()):
            line.close()
            _become(*json.loads(message), streams)
            return
        for descriptor in streams:
            os.close(descriptor)
        line.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _become(args, cwd, env, streams):
    for number, descriptor in enumerate([os.open(os.devnull, os.O_RDONLY), *streams]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin, sys.stdout = (open(number, mode, closefd=False) for number, mode in enumerate("rw"))  # noqa: SIM115
    os.chdir(cwd)
    os.environ.update(env)
    sys.argv[1:] = args
    signal.alarm(SECONDS)
    try:
        runpy.run_module("nightrail", run_name="__main__")
    except SystemExit as ending:  # as Python ends, but for freeing every module, which would copy each shared page
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(ending.code)


if __name__ == "__main__":
    _serve()
