/** @typedef {(record: number) => void} Reveal */

/** @type {(records: number[] | undefined, reveal: Reveal) => Node} */
function citations(records, reveal) {
  return h("span", { class: "cites" }, ...(records ?? []).slice(0, 4).map(n =>
    h("button", { class: "cite", "aria-label": `Show record ${n}`, click: () => reveal(n) }, `#${n}`)));
}

/**
 * While the agent is still working, what it has not done yet is no failure.
 * @type {(check: Check, open: boolean) => string}
 */
function stateOf(check, open) {
  return open && check.verdict !== "verified" && !(check.final && check.verdict === "failed") ? "pending" : check.verdict;
}

/** @type {(check: Check, state: string, result: Result, reveal: Reveal) => Node} */
function checkItem(check, state, result, reveal) {
  const unmet = state === "failed" || state === "inconclusive";
  const waiting = check.name.startsWith("readback.") && check.evidence.length === 0 ? "read when the work is judged" : "not yet";
  const summary = state === "pending" ? [check.about, waiting].filter(Boolean).join(" · ") : unmet ? `${result.policy_name}:${check.line}` : check.observed;
  return h("li", { class: `check ${state}` },
    h("div", { class: "check-line" },
      h("span", { class: "mark", role: "img", "aria-label": state }, marks[state]),
      h("strong", {}, check.name), h("span", { class: "summary" }, summary), citations(check.evidence, reveal)),
    unmet && h("div", { class: "check-detail" },
      factList([
        { name: "about", value: [check.about, check.key].filter(Boolean).join("   ") },
        { name: "expected", value: check.expected },
        { name: "observed", value: check.observed + (check.note ? `   (${check.note})` : "") },
        ...(check.related ?? []).map(related => ({ name: `#${related.record}`, value: related.text })),
      ]),
      check.hint && h("p", { class: "hint" }, check.hint)));
}

/**
 * The checks, with the one that decided first once there is a verdict, and then what else is to be said.
 * @type {(result: Result, open: boolean, reveal: Reveal) => Child[]}
 */
function checkList(result, open, reveal) {
  const order = ["failed", "inconclusive"];
  const rank = (/** @type {Check} */ check) => (order.indexOf(stateOf(check, open)) + 3) % 3;
  /** @type {(kind: string, text: string, records?: number[]) => Node} */
  const note = (kind, text, records) => h("li", {}, h("span", { class: "note-kind" }, kind), h("span", {}, text), citations(records, reveal));
  // Before the agent has loaded anything, a session is blind only so far.
  const gaps = result.gaps.filter(gap => !open || gap.evidence);
  const notes = [
    ...(result.policy_from ? [note("policy", result.policy_from === "agent" ? "The agent supplied this policy itself." : "The agent chose this policy.")] : []),
    ...result.weaknesses.map(w => note(w.accepted ? "accepted" : "weakness", `${w.name}: ${w.reason}. ${w.accepted ? "" : w.hint}`, w.evidence)),
    ...gaps.map(gap => note("gap", `${gap.reason} (${gap.reach.join(", ")})`, gap.evidence)),
    ...(open ? [] : result.findings.map(finding => note("finding", finding.text, finding.evidence))),
  ];
  return [
    h("h2", {}, "Checks"),
    result.checks.length === 0 && h("p", { class: "quiet" }, "This session has no policy. Draft one from it with onlooker policy draft."),
    h("ul", { class: "checks" }, ...result.checks.toSorted((a, b) => rank(a) - rank(b)).map(check => checkItem(check, stateOf(check, open), result, reveal))),
    notes.length > 0 && h("ul", { class: "notes" }, ...notes),
  ];
}
