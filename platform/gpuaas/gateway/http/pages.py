"""What the gateway says in a workload's place."""

from html import escape

from aiohttp import web

RELOAD_EVERY_S = 2
_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
main { max-width: 32rem; margin: 22vh auto 0; padding: 0 1.5rem }
h1 { font-size: 1.35rem; margin-bottom: .5rem }
p { opacity: .8 }
"""
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}


def page(status: int, title: str, text: str, dashboard_url: str, *, reloads: bool = False) -> web.Response:
    html = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
<main>
<h1>{escape(title)}</h1>
<p>{escape(text)}{" This page reloads by itself." if reloads else ""}</p>
<p><a href="{escape(dashboard_url)}">Go to the dashboard</a></p>
</main>
</html>
"""
    reloading = {"Refresh": str(RELOAD_EVERY_S), "Retry-After": str(RELOAD_EVERY_S)} if reloads else {}
    return web.Response(status=status, text=html, content_type="text/html", headers={**_HEADERS, **reloading})
