import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/**
 * The steps of the task as browser-use's actions. Each finds its element in the page that it was shown.
 * @type {((prompt: string) => object)[]}
 */
const steps = [
  (prompt) => ({ input: { index: lastIndex(prompt, "input"), text: "Buy milk" } }),
  (prompt) => ({ click: { index: lastIndex(prompt, "button") } }),
  () => ({ done: { text: "Saved.", success: true } }),
];

/** @param {string} prompt @param {string} tag */
const lastIndex = (prompt, tag) => Number([...prompt.matchAll(new RegExp(`\\[(\\d+)\\]<${tag}`, "g"))].at(-1)?.[1]);

/** Serves a scripted model for browser-use on loopback, in the form of OpenAI's chat completions. */
export async function serveModel() {
  const left = [...steps];
  const server = createServer(async (request, response) => {
    const { messages } = /** @type {{ messages: unknown[] }} */ (await json(request));
    const action = [left.shift()?.(JSON.stringify(messages.at(-1)))];
    const content = JSON.stringify({ evaluation_previous_goal: "", memory: "", next_goal: "", action });
    const choices = [{ index: 0, finish_reason: "stop", message: { role: "assistant", content } }];
    response.writeHead(200, { "Content-Type": "application/json" });
    response.end(JSON.stringify({ id: "1", object: "chat.completion", created: 0, model: "scripted", choices }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const env = { OPENAI_BASE_URL: `http://127.0.0.1:${port}/v1`, OPENAI_API_KEY: "made-up" };
  return { env, [Symbol.asyncDispose]: () => server[Symbol.asyncDispose]() };
}
