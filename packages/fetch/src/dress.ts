import type { StoredResponse } from "@yoink/http/internal";

const NULL_BODY_STATUSES = [204, 205, 304];

/** Sets what only fetch itself can, in a way that survives `clone()`. */
export function dress(response: Response, members: Partial<Response>): Response {
  const cloneOnce = response.clone.bind(response);
  const clone = (): Response => dress(cloneOnce(), members);
  for (const [name, value] of Object.entries({ ...members, clone })) {
    Object.defineProperty(response, name, { value, configurable: true });
  }
  return response;
}

export function responseFrom(
  { status, statusText, headers, body }: StoredResponse,
  url: URL,
): Response {
  const lines = Object.entries(headers).flatMap(([name, values]) =>
    [values].flat().map((value): [string, string] => [name, value]),
  );
  // The constructor refuses statuses that a server is free to send.
  const isUsual = status >= 200 && status <= 599;
  const response = new Response(NULL_BODY_STATUSES.includes(status) ? null : body, {
    status: isUsual ? status : 500,
    statusText,
    headers: lines,
  });
  return dress(response, { status, type: "basic", url: url.origin + url.pathname + url.search });
}
