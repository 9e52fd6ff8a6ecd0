// A scripted model on loopback. It speaks Anthropic's Messages API to Claude Code, and OpenAI's Responses API to Codex.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/**
 * @typedef {{ server?: string, tool: string, input: object }} Call A tool of an MCP server, or else the agent's own.
 * @typedef {Call | string} Turn A string is the model's last word, with which the agent tries to stop.
 * @typedef {{ type: string } & Record<string, unknown>} StreamEvent
 * @typedef {object} Protocol
 * @property {(request: any) => any[]} conversation
 * @property {(item: any) => boolean} isModels Whether the model said an item of the conversation.
 * @property {(turn: Turn, id: string, request: any) => StreamEvent[]} stream
 */

/** @type {Protocol} */
const messages = {
  conversation: (request) => request.messages,
  isModels: (item) => item.role === "assistant",
  stream(turn, id, request) {
    const speaks = typeof turn === "string";
    const usage = { input_tokens: 1, output_tokens: 1 };
    const block = speaks
      ? { type: "text", text: "" }
      : { type: "tool_use", id: `toolu_${id}`, name: turn.server ? `mcp__${turn.server}__${turn.tool}` : turn.tool, input: {} };
    const delta = speaks
      ? { type: "text_delta", text: turn }
      : { type: "input_json_delta", partial_json: JSON.stringify(turn.input) };
    const message = { id: `msg_${id}`, type: "message", role: "assistant", model: request.model, content: [], usage };
    return [
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: speaks ? "end_turn" : "tool_use" }, usage },
      { type: "message_stop" },
    ];
  },
};

/** @type {Protocol} */
const responses = {
  conversation: (request) => request.input,
  isModels: (item) => item.role === "assistant" || item.type === "function_call",
  stream(turn, id) {
    const item =
      typeof turn === "string"
        ? { type: "message", id: `msg_${id}`, role: "assistant", content: [{ type: "output_text", text: turn }] }
        : {
            type: "function_call",
            call_id: `call_${id}`,
            namespace: turn.server && `mcp__${turn.server}`,
            name: turn.tool,
            arguments: JSON.stringify(turn.input),
          };
    return [
      { type: "response.created", response: { id: `resp_${id}` } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id: `resp_${id}` } },
    ];
  },
};

/** @type {Record<string, Protocol | undefined>} */
const protocols = { "/v1/messages": messages, "/v1/responses": responses };

/**
 * @param {unknown} value
 * @returns {string[]} Every string in it, however deep.
 */
function stringsIn(value) {
  if (typeof value === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(stringsIn) : [];
}

/**
 * Listens on a free port of loopback.
 * @param {import("node:http").Server} server
 */
async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}`, [Symbol.asyncDispose]: () => server[Symbol.asyncDispose]() };
}

/**
 * Serves a model that takes its turns from a script. In `heard` it keeps what the agent said in answer to each.
 * @param {(Turn | ((heard: string[]) => Turn))[]} script The last turn is repeated for as long as the agent asks.
 */
export async function serveModel(script) {
  /** @type {string[]} */
  const heard = [];
  let taken = 0;
  const server = createServer(async (request, response) => {
    const protocol = protocols[String(request.url).split("?")[0]];
    if (!protocol || request.method !== "POST") return void response.writeHead(404).end();
    const body = await json(request);
    const conversation = protocol.conversation(body);
    if (taken > 0) heard.push(stringsIn(conversation.slice(conversation.findLastIndex(protocol.isModels) + 1)).join("\n"));
    const next = script[Math.min(taken++, script.length - 1)];
    const turn = typeof next === "function" ? next(heard) : next;
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    for (const event of protocol.stream(turn, String(taken), body)) {
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
  return { heard, ...(await listen(server)) };
}

/** Serves a proxy that forwards nothing. */
export function serveRefusingProxy() {
  const server = createServer((_, response) => response.writeHead(403).end());
  server.on("connect", (_, socket) => socket.on("error", () => {}).end("HTTP/1.1 403 Forbidden\r\n\r\n"));
  return listen(server);
}
