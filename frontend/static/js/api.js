// The REST API, called as the signed-in person.

/** An RFC 9457 problem, from the server or made here for input that cannot be sent. */
export class Problem extends Error {
  constructor({ detail, errors = [] }) {
    super(detail);
    this.errors = errors;
  }
}

/** `line` is a method and a path: "POST workloads". `fields` are the body, or the query where there is no body. */
export async function call(line, fields = {}, idempotencyKey = null) {
  const [method, path] = line.split(" ");
  const { csrf, tenant } = document.body.dataset;
  const headers = { "Content-Type": "application/json", "X-CSRFToken": csrf };
  if (tenant && !/^(operator|finance)\//.test(path)) headers["Gpuaas-Tenant"] = tenant;
  if (idempotencyKey && method === "POST") headers["Idempotency-Key"] = idempotencyKey;

  const hasBody = method === "POST" || method === "PATCH";
  const url = new URL(`/api/v1/${path}`, location.origin);
  if (!hasBody) url.search = new URLSearchParams(fields);

  let response;
  try {
    response = await fetch(url, { method, headers, body: hasBody ? JSON.stringify(fields) : null });
  } catch {
    throw new Problem({ detail: "The server did not answer. It is safe to try again." });
  }
  const reply = await response.json().catch(() => ({}));
  if (response.ok) return reply;
  if (response.status === 401) throw new Problem({ detail: "You were signed out. Reload the page to sign in." });
  throw new Problem({ detail: `The server answered ${response.status}. Try again.`, ...reply });
}

/** crypto.randomUUID exists only on HTTPS and localhost. */
export function newIdempotencyKey() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
