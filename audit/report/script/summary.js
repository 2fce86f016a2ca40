// The top of the page: whether the trail can be trusted, how the run ended, and its violations.

const MOST_VIOLATIONS = 200;

/** The headline of a trail that cannot be trusted. @type {Object<string, string>} */
const DISTRUST = {
  edited: "Tampered with",
  removed: "Tampered with",
  reordered: "Tampered with",
  inserted: "Tampered with",
  rewritten: "Tampered with",
  damaged: "Damaged or tampered with",
  "other-key": "Signed by another key",
};

function ending() {
  if (run.reason === "") return "The trail has no end";
  if (run.reason === "rule") return `Killed by rule ${run.cause}`;
  if (run.reason === "limit") return `Ended by its ${run.cause} limit`;
  if (run.reason === "timeout") return "Ended by its time limit";
  if (run.reason !== "exited") return `Ended by ${run.cause || run.reason}`;
  if (run.signal) return `Died with status ${run.status} (${run.signal})`;
  return `${run.status === 0 ? "Exited" : "Failed"} with status ${run.status}`;
}

/** The event that ended the run or, failing that, froze it. @param {Happening[]} violations */
function decisiveEvent(violations) {
  if (run.reason === "limit") return events.filter((event) => event.type === "limit").pop();
  const enforced = violations.filter((event) => !(event.flags & AUDITED));
  const fatal = enforced.find((event) => event.verdict === "kill" && event.rules.split(", ").includes(run.cause));
  return fatal || enforced.filter((event) => event.verdict === "freeze").pop();
}

/** @param {Element} parent @param {Happening} event */
function showCard(parent, event) {
  const card = add(parent, "article");
  const title = isViolation(event) ? `${verdictOf(event)}: ${firstLine(event)}` : firstLine(event);
  addLink(card, title, () => reveal(event), `title ${styleOf(event) || "deny"}`);
  add(card, "span", ` at ${seconds(event.time)}, record ${event.seq}${event.outcome && "; "}${event.outcome}`, "dim");
  for (const reason of reasonsOf(event)) add(card, "p", reason);
  const chain = add(card, "ol");
  for (const command of chainOf(event.process)) add(chain, "li", shortened(command)).title = command;
}

/** @param {Happening[]} violations */
function showHeadline(violations) {
  const audited = violations.some((event) => event.flags & AUDITED) ? ", in audit mode" : "";
  const outcome = `${ending()}, with ${counted(violations.length, "violation")}${audited}`;
  const distrust = DISTRUST[run.state];
  const isWhole = run.state === "whole" && run.gaps === 0;
  const isGrave = run.signal || violations.some((event) => styleOf(event) !== "alert");
  const isClean = isWhole && violations.length === 0 && run.reason === "exited" && run.status === 0;
  document.title = `Picket: ${run.sandbox}`;
  part("headline").textContent = distrust ? `${distrust}: this trail cannot be trusted` : outcome;
  part("verdict").className = distrust ? "deny distrusted" : isGrave ? "deny" : isClean ? "good" : "alert";
  part("proof").className = isWhole ? "good" : "deny";
  part("proof").textContent =
    `The trail is ${run.proof}.` +
    (distrust ? ` As it now reads: ${outcome}.` : "") +
    (run.gaps ? ` It has ${counted(run.gaps, "gap")}, where events are missing.` : "") +
    (run.omitted ? ` This page leaves out ${counted(run.omitted, "event")}.` : "");
  const flaw = events.find((event) => event.flags & TAMPERED) || events.find((event) => event.type === "gap");
  if (flaw) addLink(part("proof"), `Go to record ${flaw.seq}`, () => reveal(flaw), "after");
  for (const [name, value] of [["Sandbox", run.sandbox], ...run.facts]) {
    add(part("facts"), "dt", name);
    add(part("facts"), "dd", value);
  }
}

function showSummary() {
  const violations = events.filter(isViolation);
  showHeadline(violations);
  const decisive = decisiveEvent(violations);
  part("decisive").hidden = !decisive;
  if (decisive) {
    add(part("decisive"), "h2", decisive.verdict === "freeze" ? "What froze the run" : "What ended the run");
    showCard(part("decisive"), decisive);
  }
  // The strongest come first, so that no flood of alerts buries them.
  const order = ["kill", "freeze", "deny", "alert"];
  const others = violations.filter((event) => event !== decisive);
  others.sort((one, other) => order.indexOf(one.verdict) - order.indexOf(other.verdict));
  part("incidents").hidden = others.length === 0;
  if (others.length < violations.length) part("incidents").children[0].textContent = "Other violations";
  for (const event of others.slice(0, MOST_VIOLATIONS)) showCard(part("violations"), event);
  if (others.length > MOST_VIOLATIONS) {
    add(part("violations"), "p", "The rest are in the timeline, under their verdicts.", "dim");
  }
}
