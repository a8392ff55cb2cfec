"""Every route and socket that the server mounts, found from the URL configuration itself."""

import re

from django.urls import URLResolver, get_resolver

from frontend.routing import websocket_urlpatterns


def _walk(patterns, prefix=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from _walk(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield re.sub(r"<id:(\w+)>", r"{\1}", prefix + str(pattern.pattern)), pattern.callback


def api_routes():
    """By "METHOD path"."""
    views = (getattr(view, "cls", None) for _, view in _walk(get_resolver().url_patterns))
    return {f"{route.method} {route.path}": route for view in views for route in getattr(view, "routes", [])}


def other_paths():
    return {
        path for path, view in _walk(get_resolver().url_patterns) if not hasattr(getattr(view, "cls", None), "routes")
    }


def socket_paths():
    return {path for path, _ in _walk(websocket_urlpatterns)}
