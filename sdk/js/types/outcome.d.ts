/**
 * Throws a NotVerifiedError, with the verdict's reason, unless the session was verified.
 * @param {Outcome} outcome
 */
export function requireVerified(outcome: Outcome): void;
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
    /** @param {Outcome} outcome */
    constructor(outcome: Outcome);
    /** @type {Outcome} */
    outcome: Outcome;
}
export type Verdict = "verified" | "failed" | "inconclusive";
/**
 * The judgement of one of the policy's checks.
 */
export type Check = {
    name: string;
    verdict: Verdict;
    cause?: string | undefined;
    /**
     * Its line in the policy.
     */
    line: number;
    expected: string;
    observed: string;
    /**
     * What to do next.
     */
    hint?: string | undefined;
    /**
     * Record numbers, as `onlooker log` shows them.
     */
    evidence: number[];
};
/**
 * A session's verdict, as `onlooker run --json` prints it.
 */
export type Outcome = {
    session: string;
    verdict: Verdict;
    cause?: string | undefined;
    reason: string;
    checks: Check[];
    weaknesses: Record<string, unknown>[];
    gaps: Record<string, unknown>[];
    findings: Record<string, unknown>[];
    changes?: Record<string, unknown>[] | undefined;
    /**
     * The receipt's path. If it could not be written, `warnings` says why.
     */
    receipt?: string | undefined;
    warnings?: string[] | undefined;
};
