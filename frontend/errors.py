"""Error pages. They are rendered without the request, so that they need neither the session nor the database."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string


def error_page(status: int, detail: str) -> HttpResponse:
    context = {"status": status, "title": HTTPStatus(status).phrase.capitalize(), "detail": detail}
    return HttpResponse(render_to_string("error.html", context), status=status)


def bad_request(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return error_page(400, "The server could not read this request. Check the address and try again.")


def forbidden(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return error_page(403, "Your role does not allow this.")


def not_found(request: HttpRequest, exception: Exception | None = None) -> HttpResponse:
    return error_page(404, "There is nothing at this address, or it is not yours to see.")


def server_error(request: HttpRequest) -> HttpResponse:
    return error_page(500, "Something broke on the server, and it is in the server's log. Your workloads go on.")
