"""Serve a listening test to a browser on this computer, without showing conditions or answers."""

import logging
import socket
import threading
from importlib.resources import files
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.serving import BaseWSGIServer, make_server

from earmask._core.errors import EarmaskError
from earmask.study.runner import MAX_ANSWER_CHARACTERS, ListeningTest

HOST = "127.0.0.1"
_PAGE_FILES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def open_server(test: ListeningTest, port: int) -> BaseWSGIServer:
    """Listen on 127.0.0.1, at any free port if `port` is 0. Call `serve_forever` on the result."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    try:
        # Werkzeug would end the process if it found the port taken.
        with socket.create_server((HOST, port)) as listening:
            port = listening.getsockname()[1]
            return make_server(HOST, port, make_app(test), threaded=True, fd=listening.fileno())
    except (OSError, OverflowError) as error:
        raise EarmaskError(f"port {port} cannot be used; give another --port ({error})") from None


def make_app(test: ListeningTest) -> Flask:
    """The page, the calibration tone, the present trial's audio, and a place for its answer."""
    app = Flask(__name__, static_folder=None)
    # Checking the host's name defeats a site that points its own name at this address.
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=20_000)
    lock = threading.Lock()

    @app.before_request
    def refuse_other_pages() -> None:
        if request.origin not in (None, f"http://{request.host}"):
            abort(403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    @app.get("/listening.<any(css, js):kind>")
    def page(kind: str = "html") -> Response:
        content = (files("earmask") / "templates" / f"listening.{kind}").read_bytes()
        return Response(content, mimetype=_PAGE_FILES[kind])

    @app.get("/calibration")
    def calibration() -> Response:
        return Response((test.folder / "calibration.wav").read_bytes(), mimetype="audio/wav")

    @app.get("/audio/<token>")
    def audio(token: str) -> Response:
        with lock:
            if test.trial is None or token != test.token:
                abort(404)
            # Sent as bytes, because `send_file` would put the file's name in a header.
            return Response((test.folder / test.trial.file).read_bytes(), mimetype="audio/wav")

    @app.get("/state")
    def state() -> dict[str, Any]:
        with lock:
            return _state(test)

    @app.post("/answer")
    def answer() -> tuple[dict[str, Any], int]:
        match request.get_json():
            case {"token": str(token), "heard": str(heard), "response_time_s": int() | float()}:
                response_time_s = request.get_json()["response_time_s"]
            case _:
                abort(400)
        if not 0 <= response_time_s < 1e7:
            abort(400)
        with lock:
            # An answer that is sent again, or from a second tab, is not counted twice.
            if test.trial is None or token != test.token:
                return {}, 409
            feedback = {"spoken": test.trial.spoken} if test.is_practice else {}
            try:
                test.answer(heard, response_time_s)
            except EarmaskError as error:
                return {"problem": str(error)}, 400
            except OSError as error:
                return {"problem": f"the answer cannot be saved: {error.strerror}"}, 507
            return feedback, 200

    return app


def _state(test: ListeningTest) -> dict[str, Any]:
    every = test.protocol.break_every
    return {
        "token": test.trial and test.token,
        "choices": test.plan.choices,
        "longest_answer": MAX_ANSWER_CHARACTERS,
        "practice": test.is_practice,
        "begun": bool(test.answered or (test.plan.practice and not test.is_practice)),
        "answered": test.answered,
        "total": len(test.plan.practice) if test.is_practice else test.plan.length,
        "break_due": bool(every and test.answered and test.answered % every == 0),
    }
