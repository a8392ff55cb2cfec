"""What a person reads on a page."""

from html import unescape

from django.utils.html import strip_tags


def text_of(browser, path):
    response = browser.get(path)
    assert response.status_code == 200
    return " ".join(unescape(strip_tags(response.text.replace("<", " <"))).split())
