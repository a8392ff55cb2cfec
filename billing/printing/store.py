"""A document's PDF is drawn once and kept, so neither a new template nor a new font ever changes it."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.http import HttpResponse

from billing.models import Document
from billing.printing.typesetting import typeset
from gpuaas.common.streaming import download_headers

MEDIA_TYPE = "application/pdf"


def pdf_of(document: Document) -> Path:
    path: Path = settings.FILES_DIR / "documents" / document.tenant_id / document.pk / f"{document.number}.pdf"
    if not path.exists():
        _keep(path, typeset(document))
    return path


def download(document: Document) -> HttpResponse:
    path = pdf_of(document)
    return HttpResponse(path.read_bytes(), MEDIA_TYPE, headers=download_headers(path.name))


def _keep(path: Path, pdf: bytes) -> None:
    """The file appears whole or not at all. A link never replaces one, so of two writers the first wins."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".") as draft:
        draft.write(pdf)
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)
