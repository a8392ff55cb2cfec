"""Whether a machine in a cloud could reach this server, judged from its address alone."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from provisioning.clouds.providers.base import Finding

_SUBJECT = "Server address"
_ADVICE = "Set GPUAAS_PUBLIC_URL to an https address that the subnets can reach."


def judge_address(url: str) -> Finding:
    parts = urlsplit(url)
    host = parts.hostname or ""
    try:
        address = ip_address(host)
    except ValueError:
        local = "." not in host or host.endswith((".localhost", ".local"))
        private = host.endswith(".internal")
    else:
        local = address.is_loopback or address.is_link_local or address.is_unspecified
        private = not address.is_global
    if local:
        return Finding(_SUBJECT, False, f"A rented node could not reach this server at {url}. {_ADVICE}")
    if private:
        return Finding(_SUBJECT, True, f"{url} is private: nodes join only if the subnets have a route to it.")
    if parts.scheme != "https":
        return Finding(_SUBJECT, False, f"Nodes would fetch their agent from {url} unencrypted. {_ADVICE}")
    return Finding(_SUBJECT, True, f"Nodes will dial {url}.")


def is_out_of_reach(server_url: str, cloud_url: str) -> bool:
    """For certain: the server, as in the demo, is on loopback, and the cloud is not on this machine."""
    return _is_loopback(server_url) and not _is_loopback(cloud_url)


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return f".{host}".endswith(".localhost")
