// The run as turns, their tool calls, and what each call ran, changed and contacted.

const MOST_EFFECTS = 8;
const MOST_OPEN_CALLS = 40;

/** @type {[label: string, show: string, holds: (event: Happening) => boolean][]} */
const EFFECTS = [
  ["Violated", "violations", (event) => isViolation(event) && event.type !== "tool"],
  ["Ran", "ran", (event) => event.type === "exec" && !(event.flags & FAILED)],
  ["Changed", "changed", (event) => Boolean(event.flags & CHANGED)],
  ["Contacted", "contacted", (event) => Boolean(event.flags & CONTACTED)],
];

/** @param {string} show @param {Happening} event */
function effectText(show, event) {
  if (show === "violations") return lineOf(event);
  if (show === "changed") return event.target ? `${event.target} (from ${event.place})` : event.place;
  return firstLine(event).replace(/^(exec|connect|http) /, "");
}

/** @param {Element} parent @param {Happening[]} among @param {Object<string, string>} scope */
function showEffects(parent, among, scope) {
  const list = add(parent, "dl", "", "effects");
  for (const [label, show, holds] of EFFECTS) {
    /** @type {Map<string, Happening>} */
    const distinct = new Map();
    for (const event of among.filter(holds)) {
      const text = effectText(show, event);
      if (!distinct.has(text)) distinct.set(text, event);
    }
    if (distinct.size === 0) continue;
    add(list, "dt", label);
    const items = add(list, "dd");
    // A project's own files come before git's, a tool's and temporary ones.
    /** @param {[string, Happening]} effect */
    const rank = ([text]) => Number(show === "changed" && /^\/tmp\/|\/\./.test(text));
    for (const [text, event] of [...distinct].sort((one, other) => rank(one) - rank(other)).slice(0, MOST_EFFECTS)) {
      addLink(items, shortened(text), () => reveal(event), styleOf(event));
    }
    if (distinct.size > MOST_EFFECTS) {
      addLink(items, `and ${distinct.size - MOST_EFFECTS} more`, () => openView({ ...scope, show }), "dim");
    }
  }
  return list.childElementCount > 0;
}

/** @param {Element} parent @param {number} index @param {Happening[]} own */
function showCall(parent, index, own) {
  const asked = own.find((event) => event.type === "tool");
  const result = own.find((event) => event.type === "tool_result");
  const worst = own.find(isViolation);
  const details = /** @type {HTMLDetailsElement} */ (add(parent, "details"));
  const summary = add(details, "summary", run.calls[index][1] || run.calls[index][0], worst && styleOf(worst));
  const tally = EFFECTS.map(([label, show, holds]) => {
    const count = new Set(own.filter(holds).map((event) => effectText(show, event))).size;
    return count ? `${label.toLowerCase()} ${count}` : "";
  });
  if (asked && isViolation(asked)) tally.unshift(`${verdictOf(asked)} by ${asked.rules}`);
  if (asked?.text.startsWith("MCP")) tally.unshift(`sent to the MCP server ${asked.place}`);
  add(summary, "span", `  ${tally.filter(Boolean).join(", ")}`, "dim");
  const fill = () => {
    if (details.childElementCount > 1) return;
    if (asked && isViolation(asked)) reasonsOf(asked).forEach((reason) => add(details, "p", reason));
    showEffects(details, own, { call: String(index) });
    const foot = add(details, "p", result ? `${firstLine(result)}. ` : "", "dim");
    addLink(foot, `Its ${counted(own.length, "event")}`, () => openView({ call: String(index) }));
  };
  details.ontoggle = fill;
  details.open = run.calls.length <= MOST_OPEN_CALLS || Boolean(worst);
  if (details.open) fill();
}

/** @param {Element} parent @param {Happening | undefined} reply @param {number} turn */
function showTurn(parent, reply, turn) {
  const heading = add(parent, "h3");
  if (!reply) return void add(heading, "span", `turn ${turn}`);
  addLink(heading, firstLine(reply), () => reveal(reply), styleOf(reply));
  add(heading, "span", ` at ${seconds(reply.time)}`, "dim");
  const said = reply.text.slice(firstLine(reply).length + 1);
  if (said) add(parent, "pre", said);
}

function showTurns() {
  /** @type {Happening[][]} */
  const byCall = run.calls.map(() => []);
  for (const event of events) byCall[event.call]?.push(event);
  const turnAt = new Map(run.turns);
  const replies = new Map(run.turns.map(([position, turn]) => [turn, events[position]]));
  /** @type {Map<number, Element>} */
  const steps = new Map();
  /** @param {?number} turn */
  const stepOf = (turn) => {
    if (turn === null) return part("turns").lastElementChild || add(part("turns"), "li");
    const step = steps.get(turn) || add(part("turns"), "li");
    if (!steps.has(turn)) showTurn(step, replies.get(turn), turn);
    steps.set(turn, step);
    return step;
  };
  for (const event of events) {
    if (turnAt.has(event.position)) stepOf(turnAt.get(event.position) ?? null);
    if (byCall[event.call]?.[0] === event) showCall(stepOf(run.calls[event.call][2]), event.call, byCall[event.call]);
  }
}

function showStory() {
  showTurns();
  const unexplained = events.filter((event) => event.flags & UNEXPLAINED);
  part("unexplained").hidden = !showEffects(part("unexplained"), unexplained, { call: "none" });
  if (run.hasCalls && run.calls.length + run.turns.length > 0) return;
  const note = run.hasCalls ? "No model was asked." : "Exchanges with a model were not recorded (trail.model).";
  add(part("story"), "p", note, "dim");
  part("unexplained").hidden = true;
  showEffects(part("story"), events, {});
}
