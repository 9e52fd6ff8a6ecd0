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
export function holdCommand(policy: string, options: Options): string[];
/**
 * How a session is opened. All but `binary` and `args` are flags of `onlooker run`.
 */
export type Options = {
    /**
     * The policy's variables.
     */
    vars?: Record<string, string | number> | undefined;
    /**
     * Labels for the receipt, such as the model's name.
     */
    labels?: Record<string, string | number> | undefined;
    /**
     * Weaknesses to accept, such as "no-readback".
     */
    accept?: string[] | undefined;
    /**
     * Where to write the receipt. onlooker's home keeps a copy.
     */
    receipt?: string | undefined;
    /**
     * A Playwright storage state that signs the browser in.
     */
    storageState?: string | undefined;
    /**
     * Makes one write go wrong, as in "lose-write".
     */
    fault?: string | undefined;
    /**
     * No window, which is the default where there is no display.
     */
    headless?: boolean | undefined;
    /**
     * Reads the application before and after, and shows what changed.
     */
    changes?: boolean | undefined;
    /**
     * Lets the policy's readbacks run their commands.
     */
    allowCommands?: boolean | undefined;
    /**
     * The onlooker to run. By default ONLOOKER_BIN, or else the one on PATH.
     */
    binary?: string | undefined;
    /**
     * More flags for `onlooker hold`.
     */
    args?: string[] | undefined;
};
