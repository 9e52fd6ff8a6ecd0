"""The `onlooker hold` process, which prints one line of JSON when a session is open and another when it is judged."""

import contextlib
import json
import subprocess
import threading
from concurrent.futures import Future
from typing import IO, Any, cast

Answer = dict[str, Any]


class OnlookerError(Exception):
    """onlooker could not open or judge a session: the binary is missing, say, or the policy is wrong."""


class Hold:
    """A running `onlooker hold`. If this process dies, its standard input closes and it ends the session by itself.

    Its two answers are futures, so that a caller may block on them or await them.
    """

    def __init__(self, command: list[str]) -> None:
        try:
            # In a process group of its own, it is spared the Ctrl-C that is meant for this program.
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            remedy = "install it with make install, or set ONLOOKER_BIN to its path"
            message = f'the onlooker binary "{command[0]}" cannot be run ({error.strerror}); {remedy}'
            raise OnlookerError(message) from None
        self._binary = command[0]
        self._input = cast("IO[bytes]", self._process.stdin)
        self._output = cast("IO[bytes]", self._process.stdout)
        self._input_lock = threading.Lock()
        self.started: Future[Answer] = Future()
        self.judged: Future[Answer] = Future()
        for future in (self.started, self.judged):
            future.set_running_or_notify_cancel()  # so that a caller who stops waiting does not cancel it
        threading.Thread(target=self._listen, name="onlooker", daemon=True).start()

    def finish(self, **last_words: str) -> None:
        """Ask for the verdict, unless that has been done. If the binary has gone, `judged` says so."""
        with self._input_lock, contextlib.suppress(BrokenPipeError):
            if not self._input.closed:
                with self._input:
                    self._input.write(json.dumps(last_words).encode() + b"\n")

    def _listen(self) -> None:
        answer = self._next_answer()
        if "session" in answer:
            self.started.set_result(answer)
            answer = self._next_answer()
        self.finish()
        self._output.close()
        status = self._process.wait()
        if "verdict" in answer:
            self.judged.set_result(answer)
            return
        silence = f'"{self._binary} hold" ended with status {status} and no answer; see its standard error'
        for future in (self.started, self.judged):
            if not future.done():
                future.set_exception(OnlookerError(answer.get("error", silence)))

    def _next_answer(self) -> Answer:
        try:
            return dict(json.loads(self._output.readline()))
        except (ValueError, TypeError):
            return {}
