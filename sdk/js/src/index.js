// A thin client of the onlooker binary. Most callers need only session() and requireVerified().
export { OnlookerError } from "./hold.js";
export { NotVerifiedError, requireVerified } from "./outcome.js";
export { session } from "./session.js";

/** @typedef {import("./options.js").Options} Options */
/** @typedef {import("./outcome.js").Check} Check */
/** @typedef {import("./outcome.js").Outcome} Outcome */
/** @typedef {import("./outcome.js").Verdict} Verdict */
/** @typedef {import("./session.js").Session} Session */
