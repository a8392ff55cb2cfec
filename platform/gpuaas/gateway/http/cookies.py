"""The gateway's cookie, and keeping cookies where they belong."""

import hmac
import time
from dataclasses import dataclass

from multidict import CIMultiDict

from gpuaas.gateway.sites import Site

LIFE_S = 12 * 3600
_OURS = ("gpuaas_", "__host-gpuaas_", "__host-session=", "__host-csrf=")  # the dashboard's and the gateway's


@dataclass(frozen=True, repr=False)
class Passes:
    """A pass says who redeemed a ticket to a site. It is signed and not stored, so it outlives the gateway."""

    key: bytes
    is_secure: bool

    @property
    def name(self) -> str:
        return "__Host-gpuaas_pass" if self.is_secure else "gpuaas_pass"  # no other host can set one with the prefix

    def set_cookie(self, user_id: str, site: Site) -> str:
        claim = f"{user_id}.{int(time.time()) + LIFE_S}"
        attributes = f"Max-Age={LIFE_S}; Path=/; HttpOnly; SameSite=Lax{'; Secure' if self.is_secure else ''}"
        return f"{self.name}={claim}.{self._sign(claim, site)}; {attributes}"

    def holder(self, headers: CIMultiDict[str], site: Site) -> str | None:
        for cookie in _cookies(headers):
            name, _, value = cookie.partition("=")
            claim, _, signature = value.rpartition(".")
            if name == self.name and value.isascii() and hmac.compare_digest(signature, self._sign(claim, site)):
                user_id, _, expiry_s = claim.partition(".")
                if time.time() < int(expiry_s):
                    return user_id
        return None

    def _sign(self, claim: str, site: Site) -> str:
        return hmac.digest(self.key, f"{site.workload_id} {site.port} {claim}".encode(), "sha256").hex()


def without_our_cookies(headers: CIMultiDict[str]) -> CIMultiDict[str]:
    """Of a request."""
    kept = CIMultiDict(headers)
    kept.popall("Cookie", None)
    if cookies := [cookie for cookie in _cookies(headers) if not _is_ours(cookie)]:
        kept["Cookie"] = "; ".join(cookies)
    return kept


def for_this_host_only(headers: CIMultiDict[str]) -> CIMultiDict[str]:
    """Of a reply."""
    kept = CIMultiDict(headers)
    kept.popall("Clear-Site-Data", None)  # it clears the cookies of the whole domain
    for line in kept.popall("Set-Cookie", []):
        cookie, *attributes = line.split(";")
        if not _is_ours(cookie):
            attributes = [each for each in attributes if each.partition("=")[0].strip().lower() != "domain"]
            kept.add("Set-Cookie", ";".join([cookie, *attributes]))
    return kept


def _cookies(headers: CIMultiDict[str]) -> list[str]:
    return [cookie.strip() for line in headers.getall("Cookie", []) for cookie in line.split(";") if cookie.strip()]


def _is_ours(cookie: str) -> bool:
    return cookie.lstrip("= \t").lower().startswith(_OURS)  # a browser sends back `=a=b` as `a=b`
