"""Logging in with an admin key, and the check against forged requests."""

import hmac
import secrets
from hashlib import sha256

from flask import Blueprint, Response, g, make_response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from itsdangerous import BadSignature, TimestampSigner
from werkzeug.exceptions import Forbidden

from likewise.api.access import Access
from likewise.core.settings import Settings
from likewise.core.settings.serving import ADMIN
from likewise.core.storage.database import Database
from likewise.core.storage.sessions import end_session, has_ended

SESSION, TOKEN = "likewise_session", "likewise_token"
SESSION_SECONDS = 12 * 3600


class Login:
    """A session is the browser's form token, signed with the key that opened it.

    So every API process can check it, and it ends when that key is withdrawn. The database lists those logged out.
    """

    def __init__(self, settings: Settings, access: Access, database: Database) -> None:
        self._access, self._database = access, database
        self._signers = [_signer(key) for key, scopes in settings.scopes_by_key().items() if ADMIN in scopes]

    def guard(self, console: Blueprint) -> None:
        console.before_request(self._admit)
        console.add_url_rule("/console/login", "login", self._log_in, methods=["GET", "POST"])
        console.add_url_rule("/console/logout", "logout", self._log_out, methods=["POST"])

    def _admit(self) -> ResponseReturnValue | None:
        if request.endpoint == "console.static":
            return None
        g.token = self._session_token()
        g.logged_in = g.token is not None
        if not g.logged_in:
            if request.endpoint != "console.login":
                wanted = request.full_path.rstrip("?") if request.method == "GET" and request.path != "/" else None
                return redirect(url_for(".login", next=wanted), 303)
            g.token = request.cookies.get(TOKEN) or secrets.token_urlsafe(24)
        if request.method == "POST" and not hmac.compare_digest(
            request.form.get("token", "").encode(), g.token.encode()
        ):
            raise Forbidden("This form is out of date, or came from another site. Load the page again.")
        return None

    def _session_token(self) -> str | None:
        for signer in self._signers:
            try:
                token = signer.unsign(request.cookies.get(SESSION, ""), SESSION_SECONDS).decode()
            except BadSignature:
                continue
            return None if has_ended(self._database, token) else token
        return None

    def _log_in(self) -> ResponseReturnValue:
        key, refusal = request.form.get("key", "").strip(), None
        if request.method == "POST":
            scopes = self._access.scopes(key)
            if ADMIN in scopes:
                wanted = request.args.get("next", "")
                is_ours = wanted.startswith(("/console/", "/?")) and wanted.isprintable()
                onward = make_response(redirect(request.script_root + (wanted if is_ours else "/"), 303))
                return _with_cookie(onward, SESSION, _signer(key).sign(secrets.token_urlsafe(24)).decode())
            refusal = "The console needs a key with the admin scope." if scopes else "That key is not known."
        form = make_response(render_template("login.html", refusal=refusal), 403 if refusal else 200)
        return _with_cookie(form, TOKEN, g.token)

    def _log_out(self) -> ResponseReturnValue:
        end_session(self._database, g.token, SESSION_SECONDS)
        response = make_response(redirect(url_for(".login"), 303))
        response.delete_cookie(SESSION)
        return response


def _signer(key: str) -> TimestampSigner:
    return TimestampSigner(key, salt="likewise console", key_derivation="hmac", digest_method=sha256)


def _with_cookie(response: Response, name: str, value: str) -> Response:
    secure = request.is_secure or request.headers.get("X-Forwarded-Proto") == "https"
    response.set_cookie(name, value, SESSION_SECONDS, secure=secure, httponly=True, samesite="Lax")
    return response
