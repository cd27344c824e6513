"""The server: nothing passes without a token, errors say their cause, and the log holds nobody's words."""

import logging
import socket
import sqlite3
import time
import traceback
from collections.abc import Awaitable, Callable
from importlib.metadata import version

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from nightfold import Admin
from nightfold.errors import InputError, NightfoldError, UnknownFactError
from nightfold.interfaces import mcp
from nightfold.interfaces.web import api, forms, overview, pages
from nightfold.interfaces.web.rendering import page, stylesheet
from nightfold.interfaces.web.visitors import OpenMemories, Visitor, check_form
from nightfold.settings import explain

LARGEST_BODY = 16 << 20
OPEN_TO_ALL = ("/health", "/style.css")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
log = logging.getLogger(__name__)

Next = Callable[[Request], Awaitable[Response]]


def create_app(admin: Admin) -> FastAPI:
    admin.create()
    memories = OpenMemories()
    app = FastAPI(
        title="nightfold",
        version=version("nightfold"),
        docs_url=None,  # both viewers load scripts from another host
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )

    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=LARGEST_BODY)

    # Cookies do not tell ports apart, so each home has one of its own. It opens only pages and their forms.
    cookie = f"nightfold-{admin.key_of('cookie')[:8]}"

    def sign_in(request: Request, secret: str) -> Response:
        """A link that fails signs out whoever used the browser before: it was meant to open another memory."""
        address = request.url.remove_query_params(["token", "refused"])
        if admin.tokens.owner(secret):
            response = RedirectResponse(address, 303)
            response.set_cookie(cookie, secret, httponly=True, samesite="lax", secure=request.url.scheme == "https")
        else:
            response = RedirectResponse(address.include_query_params(refused=1), 303)
            response.delete_cookie(cookie)
        return response

    @app.post("/sign-out", include_in_schema=False, dependencies=[Depends(check_form)])
    async def sign_out() -> Response:
        response = RedirectResponse("/", 303)
        response.delete_cookie(cookie)
        return response

    async def admit(request: Request, call_next: Next) -> Response:
        secret = request.headers.get("authorization", "").rpartition(" ")[2]
        if not _is_api(request):
            if "token" in request.query_params:
                return sign_in(request, request.query_params["token"].strip())
            secret = secret or request.cookies.get(cookie, "")
        if owner := admin.tokens.owner(secret):
            request.state.visitor = Visitor(admin, owner, memories, secret)
        elif request.scope["path"] not in OPEN_TO_ALL:
            if _is_api(request):
                return _refusal(request, 401, "a valid token is needed; `nightfold token create` makes one")
            refused = secret or "refused" in request.query_params
            return _refusal(request, 401, "that token is revoked or wrong" if refused else "")
        if (answer := await call_next(request)).status_code == 413:  # the limiter's own words do not give the limit
            return _refusal(request, 413, f"a request may have up to {LARGEST_BODY >> 20} MiB; send less at a time")
        return answer

    @app.middleware("http")
    async def attend(request: Request, call_next: Next) -> Response:
        start = time.perf_counter()
        try:
            response = await admit(request, call_next)
        except Exception as error:  # its text may quote a user, so only its kind and place are logged
            log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            response = _refusal(request, 500, f"{type(error).__name__}; `nightfold doctor` may say more")
        response.headers.update(_HEADERS)
        route = getattr(request.scope.get("route"), "path", "-")  # the pattern: a real path or query holds words
        log.info("%s %s %d %.0f ms", request.method, route, response.status_code, 1000 * (time.perf_counter() - start))
        return response

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers while the server is up. It needs no token."""
        return {"status": "ok"}

    @app.post("/v1/mcp", include_in_schema=False)
    def serve_mcp(memory: api.Named, all_tools: bool = False, project: str | None = None) -> Response:
        return mcp.McpResponse(mcp.server(memory, all_tools=all_tools, project=project), LARGEST_BODY)

    app.get("/style.css", include_in_schema=False)(stylesheet)
    for kind in (NightfoldError, HTTPException, RequestValidationError, sqlite3.OperationalError):
        app.add_exception_handler(kind, _explained)
    for router in (api.router, overview.router, pages.router, forms.router):
        app.include_router(router)
    return app


def _is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith("/v1/"))


def _explained(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _refusal(request, error.status_code, error.detail)
    if isinstance(error, RequestValidationError) and not _is_api(request):
        if error.errors()[0]["type"].startswith("date"):
            return _refusal(request, 422, "that is not a date; write it as year, month and day, such as 2026-09-18")
        return _refusal(request, 422, "that address or form is not one that these pages make")
    if isinstance(error, RequestValidationError):
        return _refusal(request, 422, explain(error)[:2000])  # type: ignore[arg-type]  # it has the same errors()
    if isinstance(error, UnknownFactError) and not _is_api(request):  # its own words name a command
        return _refusal(request, 404, "there is no such fact; it may have been forgotten, or marked as never true")
    statuses = {LookupError: 404, InputError: 422, NightfoldError: 409, sqlite3.OperationalError: 503}
    return _refusal(request, next(status for kind, status in statuses.items() if isinstance(error, kind)), str(error))


def _refusal(request: Request, status: int, detail: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    detail = detail.encode(errors="replace").decode()
    if _is_api(request):
        return JSONResponse({"detail": detail}, status, headers)
    response = page(request, "error", method=request.method, status=status, detail=detail)
    response.status_code = status
    response.headers.update(headers)
    return response


def serve(admin: Admin, listener: socket.socket) -> None:
    """Until it is interrupted."""
    log.addHandler(handler := logging.StreamHandler())
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.setLevel(logging.INFO)
    config = uvicorn.Config(create_app(admin), access_log=False, log_level="warning", ws="none", server_header=False)
    uvicorn.Server(config).run([listener])
