/** @typedef {"verified" | "failed" | "inconclusive"} Verdict */

/**
 * The judgement of one of the policy's checks.
 * @typedef {object} Check
 * @property {string} name
 * @property {Verdict} verdict
 * @property {string} [cause]
 * @property {number} line Its line in the policy.
 * @property {string} expected
 * @property {string} observed
 * @property {string} [hint] What to do next.
 * @property {number[]} evidence Record numbers, as `onlooker log` shows them.
 */

/**
 * A session's verdict, as `onlooker run --json` prints it.
 * @typedef {object} Outcome
 * @property {string} session
 * @property {Verdict} verdict
 * @property {string} [cause]
 * @property {string} reason
 * @property {Check[]} checks
 * @property {Record<string, unknown>[]} weaknesses
 * @property {Record<string, unknown>[]} gaps
 * @property {Record<string, unknown>[]} findings
 * @property {Record<string, unknown>[]} [changes]
 * @property {string} [receipt] The receipt's path. If it could not be written, `warnings` says why.
 * @property {string[]} [warnings]
 */

/** A session was failed or inconclusive. */
export class NotVerifiedError extends Error {
  name = "NotVerifiedError";

  /** @param {Outcome} outcome */
  constructor(outcome) {
    const unmet = outcome.checks.filter((check) => check.verdict !== "verified");
    const hints = new Set(unmet.map((check) => check.hint ?? "").filter((hint) => !outcome.reason.includes(hint)));
    const receipt = outcome.receipt ? [`receipt: ${outcome.receipt}`] : [];
    super([`onlooker: ${outcome.verdict}: ${outcome.reason}`, ...hints, ...receipt].map(plain).join("\n"));
    /** @type {Outcome} */
    this.outcome = outcome;
  }
}

/**
 * Throws a NotVerifiedError, with the verdict's reason, unless the session was verified.
 * @param {Outcome} outcome
 */
export function requireVerified(outcome) {
  if (outcome.verdict !== "verified") throw new NotVerifiedError(outcome);
}

/**
 * A reason may quote a page, which must not be able to steer the terminal that shows it.
 * @param {string} text
 */
function plain(text) {
  return text.replace(/[\p{Cc}\p{Cf}]/gu, " ");
}
