export { OnlookerError } from "./hold.js";
export { session } from "./session.js";
export type Options = import("./options.js").Options;
export type Check = import("./outcome.js").Check;
export type Outcome = import("./outcome.js").Outcome;
export type Verdict = import("./outcome.js").Verdict;
export type Session = import("./session.js").Session;
export { NotVerifiedError, requireVerified } from "./outcome.js";
