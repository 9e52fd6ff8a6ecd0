/** @typedef {"connected" | "lost" | "refused"} ConnectionState */
/** @typedef {{update(update: Update): void, state(state: ConnectionState): void}} Listener */

const token = new URLSearchParams(location.search).get("token") ?? "";
/** Tells this page's lease from another's. */
const person = crypto.getRandomValues(new Uint32Array(4)).join("-");

/** @param {string} path */
function apiURL(path) {
  return `/api/${path}?${new URLSearchParams({ token, person })}`;
}

/**
 * Asks the daemon. If it refuses, its reason is thrown as an error.
 * @type {(path: string, body?: object) => Promise<any>}
 */
async function ask(path, body) {
  const post = body && { method: "POST", body: JSON.stringify({ person, ...body }) };
  const response = await fetch(apiURL(path), { signal: AbortSignal.timeout(10_000), ...post });
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/** @param {number} ms */
function pause(ms) {
  return new Promise(resolve => setTimeout(resolve, ms));
}

/**
 * Follows a stream until stopped, connecting again whenever it is lost. Each connection starts from the beginning.
 * @type {(path: string, stopped: AbortSignal, on: Listener) => Promise<void>}
 */
async function follow(path, stopped, on) {
  const longestSilence = 5000;
  while (!stopped.aborted) {
    const silent = new AbortController();
    let watchdog = setTimeout(() => silent.abort(), 4 * longestSilence);
    /** @type {ConnectionState} */
    let ending = "lost";
    try {
      const response = await fetch(apiURL(path), { signal: AbortSignal.any([stopped, silent.signal]) });
      if (!response.ok || !response.body) {
        ending = "refused";
        throw new Error(response.statusText);
      }
      on.state("connected");
      // The decoder keeps a character that is split across chunks until it is whole.
      const chunks = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (let chunk = await chunks.read(); !chunk.done; chunk = await chunks.read()) {
        clearTimeout(watchdog);
        watchdog = setTimeout(() => silent.abort(), longestSilence);
        const lines = chunk.value.split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop() ?? "";
        for (const line of lines) {
          const update = JSON.parse(line);
          if (update.error) ending = "connected"; // the daemon is there, and has said why the stream ends
          on.update(update);
        }
      }
    } catch {
      // However it ended, the page says so below and tries again.
    }
    clearTimeout(watchdog);
    if (!stopped.aborted) on.state(ending);
    await pause(1000);
  }
}
