import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

/** onlooker could not open or judge a session: the binary is missing, say, or the policy is wrong. */
export class OnlookerError extends Error {
  name = "OnlookerError";
}

/**
 * Starts `onlooker hold`, which prints one line of JSON when the session is open and another when it is judged.
 * If this process dies, the binary's standard input closes, and it ends the session by itself.
 * @param {string[]} command
 * @returns {Promise<{ started: any, finish: (lastWords: object) => Promise<any> }>}
 */
export async function hold([binary, ...args]) {
  // In a process group of its own, it is spared the Ctrl-C that is meant for this program.
  const child = spawn(binary, args, { stdio: ["pipe", "pipe", "inherit"], detached: true });
  await once(child, "spawn").catch((cause) => {
    const remedy = "install it with make install, or set ONLOOKER_BIN to its path";
    throw new OnlookerError(`the onlooker binary "${binary}" cannot be run (${cause.code}); ${remedy}`, { cause });
  });
  const exited = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  child.stdin.on("error", () => {}); // if the binary has gone, nextAnswer says so

  async function nextAnswer() {
    const { value: line } = await lines.next();
    const answer = parseObject(line);
    if (answer && !answer.error) return answer;
    child.stdin.end();
    const [code, signal] = await exited;
    const silence = `"${binary} hold" ended with ${signal ?? `status ${code}`} and no answer; see its standard error`;
    throw new OnlookerError(answer?.error ?? silence);
  }

  return {
    started: await nextAnswer(),
    async finish(lastWords) {
      child.stdin.end(`${JSON.stringify(lastWords)}\n`);
      const outcome = await nextAnswer();
      await exited;
      return outcome;
    },
  };
}

/** @param {string} [line] Undefined once the output has ended. */
function parseObject(line = "") {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}
