/**
 * Starts `onlooker hold`, which prints one line of JSON when the session is open and another when it is judged.
 * If this process dies, the binary's standard input closes, and it ends the session by itself.
 * @param {string[]} command
 * @returns {Promise<{ started: any, finish: (lastWords: object) => Promise<any> }>}
 */
export function hold([binary, ...args]: string[]): Promise<{
    started: any;
    finish: (lastWords: object) => Promise<any>;
}>;
/** onlooker could not open or judge a session: the binary is missing, say, or the policy is wrong. */
export class OnlookerError extends Error {
}
