"""Setting up a real install, as its first operator does."""

import re

import httpx


def first_operator_keys(stack):
    """An operator's key and a tenant's, got as a browser would."""
    with httpx.Client(base_url=stack.url, follow_redirects=True, trust_env=False, timeout=60) as browser:
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(stack.link).text)[1]
        form = {"csrfmiddlewaretoken": token, "email": "operator@example.com", "password": "a long passphrase"}
        browser.post(stack.link, data=form).raise_for_status()
        browser.headers["X-CSRFToken"] = browser.cookies["gpuaas_csrf"]
        browser.post("api/v1/tenants", json={"name": "Acme"}).raise_for_status()
        operator = browser.post("api/v1/operator/keys", json={"name": "test"})
        tenant = browser.post("api/v1/keys", json={"name": "test"}, headers={"Gpuaas-Tenant": "acme"})
    return stack.client(operator.json()["key"]), stack.client(tenant.json()["key"])
