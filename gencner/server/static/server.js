// Calling the server. Every failure becomes an error with a message for the reader.

const PATIENCE_MS = 5000;

/** Resolved against the page's own address, less any credentials, so that a proxy may add a prefix. */
export const route = (path) => new URL(path, location.origin + location.pathname);

/** The server cannot be used at all. `state` names the style, and `brief` fits in the page's header. */
export class Outage extends Error {
  constructor(state, brief, message) {
    super(message);
    Object.assign(this, { state, brief });
  }
}

async function call(path, { headers, ...request }, accepted = []) {
  let response, text;
  try {
    // With this header, a refused key does not open the browser's login box.
    response = await fetch(route(path), { ...request, headers: { ...headers, "X-Requested-With": "fetch" } });
    text = await response.text();
  } catch ({ name }) {
    throw name === "TimeoutError"
      ? new Outage("frozen", "not answering", "The server has stopped answering. It may be frozen or overloaded.")
      : new Outage("offline", "offline", "The server does not answer. Check that it is running.");
  }
  if (response.status === 401) {
    throw new Outage("locked", "wrong key", "The server refuses the API key. Reload the page to enter it again.");
  }
  const { status } = response;
  if (!response.headers.get("Content-Type")?.includes("json")) {
    const message = `A proxy answered in the server's place, with status ${status}.`;
    throw status === 502 || status === 503 ? new Outage("offline", "offline", message) : new Error(message);
  }
  const body = JSON.parse(text);
  if (response.ok || accepted.includes(status)) return body;
  throw Object.assign(new Error(body.error ?? `The server answered with status ${status}.`), { status });
}

export const getHealth = () => call("health", { signal: AbortSignal.timeout(PATIENCE_MS) }, [503]);

export const getTasks = () => call("v1/tasks", { signal: AbortSignal.timeout(PATIENCE_MS) });

export function postTexts(body, signal) {
  const headers = { "Content-Type": "application/json" };
  return call("v1/extract", { method: "POST", headers, body: JSON.stringify(body), signal });
}

/** The body goes in on standard input, since a system limits the length of an argument. */
export function curlCommand(body, keyed) {
  const escaped = (character) =>
    character.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
  const json = JSON.stringify(body).replace(/[\p{Cc}\p{Cf}]/gu, escaped); // a terminal would obey or hide these
  const command = [
    `curl '${route("v1/extract").href.replaceAll("'", "%27")}'`,
    ...(keyed ? ['-H "Authorization: Bearer $GENCNER_API_KEY"'] : []),
    "-H 'Content-Type: application/json'",
    "--data-binary @- <<'JSON'",
  ];
  return `${command.join(" \\\n  ")}\n${json}\nJSON\n`;
}
