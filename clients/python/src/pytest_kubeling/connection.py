"""Starts `kubeling serve --stdio`, and exchanges JSON-RPC messages with it."""

import contextlib
import itertools
import json
import os
import shutil
import subprocess
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import IO, Any, cast

from .values import encode_value

PROTOCOL_VERSION = 1
_INSTALL_COMMAND = "npm install --save-dev kubeling"


class KubelingError(Exception):
    """An error of kubeling. `name` is its class in kubeling's library, such as `WaitTimeoutError`."""

    def __init__(self, message: str, name: str = "KubelingError") -> None:
        super().__init__(message)
        self.name = name


def _find_executable(directory: Path) -> str:
    """Prefers the version that the project has installed."""
    for parent in (directory, *directory.parents):
        if path := shutil.which("kubeling", path=parent / "node_modules" / ".bin"):
            return path
    if path := shutil.which("kubeling"):
        return path
    raise KubelingError(
        f"kubeling is neither on PATH nor in a node_modules at or above {directory}. Run: {_INSTALL_COMMAND}"
    )


class Connection:
    """A server that runs in `directory`, and whose clusters last while `runner_pid` does. It is thread-safe."""

    def __init__(self, directory: Path, runner_pid: int) -> None:
        executable = _find_executable(directory)
        self._process = subprocess.Popen(
            [executable, "serve", "--stdio"], cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._stdin = cast(IO[bytes], self._process.stdin)
        self._runner_pid = runner_pid
        self._write_lock = threading.Lock()
        self._ids = itertools.count(1)
        self._pending: dict[int, Future[dict[str, Any]]] = {}
        self._final_response: dict[str, Any] | None = None
        threading.Thread(target=self._read_responses, name="kubeling", daemon=True).start()
        try:
            self.call("initialize", {"protocolVersion": PROTOCOL_VERSION, "runnerPid": runner_pid})
        except KubelingError as error:
            advice = f" It needs kubeling 0.2 or later, and Node.js on PATH. Run: {_INSTALL_COMMAND}@latest"
            message = f"Cannot use {executable}: {error}{advice if self._final_response else ''}"
            self.close()
            raise KubelingError(message) from None

    def call(self, method: str, params: Mapping[str, object]) -> Any:
        """Returns the result of a request, or raises `KubelingError`."""
        __tracebackhide__ = True
        request_id = next(self._ids)
        request = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        line = json.dumps(request, default=encode_value, allow_nan=False)
        future = self._pending[request_id] = Future()
        # A write fails only if the server has exited, which the reader reports.
        with self._write_lock, contextlib.suppress(OSError, ValueError):
            self._stdin.write(f"{line}\n".encode())
            self._stdin.flush()
        response = self._final_response or future.result()
        if error := response.get("error"):
            raise KubelingError(error["message"], error.get("data", {}).get("name", "KubelingError"))
        return response["result"]

    def close(self) -> None:
        """Ends the input of the server, which releases everything."""
        with contextlib.suppress(OSError):
            self._stdin.close()
        self._process.wait()

    def _read_responses(self) -> None:
        final_response = {"error": {"message": "`kubeling serve --stdio` has exited."}}
        try:
            with cast(IO[bytes], self._process.stdout) as stdout:
                for line in stdout:
                    response = json.loads(line)
                    # An error without an id means that the server could not read a request.
                    if response["id"] is None:
                        final_response = response
                        break
                    self._pending.pop(response["id"]).set_result(response)
        except (ValueError, LookupError, TypeError) as error:
            final_response = {"error": {"message": f"The output of `kubeling serve --stdio` is not JSON-RPC: {error}."}}
        # The controller of this pytest-xdist worker was killed, and its clusters are deleted.
        if self._runner_pid not in (os.getpid(), os.getppid()):
            os._exit(1)
        self._final_response = final_response
        while self._pending:
            self._pending.popitem()[1].set_result(final_response)
