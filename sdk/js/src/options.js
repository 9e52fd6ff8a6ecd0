/**
 * How a session is opened. All but `binary` and `args` are flags of `onlooker run`.
 * @typedef {object} Options
 * @property {Record<string, string | number>} [vars] The policy's variables.
 * @property {Record<string, string | number>} [labels] Labels for the receipt, such as the model's name.
 * @property {string[]} [accept] Weaknesses to accept, such as "no-readback".
 * @property {string} [receipt] Where to write the receipt. onlooker's home keeps a copy.
 * @property {string} [storageState] A Playwright storage state that signs the browser in.
 * @property {string} [fault] Makes one write go wrong, as in "lose-write".
 * @property {boolean} [headless] No window, which is the default where there is no display.
 * @property {boolean} [changes] Reads the application before and after, and shows what changed.
 * @property {boolean} [allowCommands] Lets the policy's readbacks run their commands.
 * @property {string} [binary] The onlooker to run. By default ONLOOKER_BIN, or else the one on PATH.
 * @property {string[]} [args] More flags for `onlooker hold`.
 */

/**
 * Spells out the command that holds a session open.
 * @param {string} policy
 * @param {Options} options
 * @returns {string[]}
 */
export function holdCommand(policy, options) {
  const { vars = {}, labels = {}, accept = [], receipt, storageState, fault, ...rest } = options;
  const { headless, changes, allowCommands, binary, args = [], ...unknown } = rest;
  const [misspelt] = Object.keys(unknown);
  if (misspelt) throw new TypeError(`an onlooker session has no option "${misspelt}"`);
  const single = { policy, receipt, "storage-state": storageState, fault, headless, changes, "allow-commands": allowCommands };
  return [
    binary || process.env.ONLOOKER_BIN || "onlooker",
    "hold",
    ...Object.entries(single).flatMap(([flag, value]) => (value ? [`--${flag}=${value}`] : [])),
    ...assignments("var", vars),
    ...assignments("label", labels),
    ...accept.map((weakness) => `--accept=${weakness}`),
    ...args,
  ];
}

/**
 * A value that is undefined is left out, so that the policy reports its variable as not set.
 * @param {string} flag
 * @param {Record<string, string | number>} values
 */
function assignments(flag, values) {
  return Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : [`--${flag}=${name}=${value}`]));
}
