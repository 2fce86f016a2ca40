// The run, as the page was given it. A workload chose most of the text, so it goes only into
// textContent.
"use strict";

/**
 * Times are microseconds since the start. A process or a call is its position among them, or -1.
 * @typedef {{seq: number, time: number, type: string, process: number, call: number,
 *   verdict: string, text: string, place: string, target: string, rules: string, outcome: string,
 *   reason: string, flags: number, position: number}} Happening
 * @typedef {[pid: number, parent: number, command: string, start: number, end: number]} Process
 * @typedef {[id: string, summary: string, turn: ?number]} Call
 * @typedef {{sandbox: string, status: ?number, signal: string, reason: string, cause: string,
 *   gaps: number, omitted: number, state: string, proof: string, hasCalls: boolean,
 *   reasons: Object<string, string>, facts: string[][], processes: Process[], calls: Call[],
 *   turns: [position: number, turn: number][]}} Run
 */

// The same bits as EventFlag in report_event.h.
const CHANGED = 1;
const FAILED = 2;
const UNEXPLAINED = 4;
const TAMPERED = 8;
const AUDITED = 16;
const CONTACTED = 32;

/** @param {string} id */
const part = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {{run: Run, events: any[][]}} */
const { run, events: columns } = JSON.parse(part("data").textContent || "");
/** @type {Happening[]} */
const events = columns.map((values, position) => {
  const [seq, time, type, process, call, flags, verdict, text, place, target, rules, outcome, reason] = values;
  return { seq, time, type, process, call, flags, verdict, text, place, target, rules, outcome, reason, position };
});
const duration = events.reduce((last, event) => Math.max(last, event.time), 1);

/** @param {Element} parent @param {string} tag @param {string} text @param {string} style */
function add(parent, tag, text = "", style = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  child.className = style;
  return child;
}

/** @param {Element} parent @param {string} text @param {() => void} act @param {string} style */
function addLink(parent, text, act, style = "") {
  const link = add(parent, "button", text, `link ${style}`);
  link.onclick = act;
  return link;
}

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
/** @param {number} time */
const seconds = (time) => `${(time / 1e6).toFixed(3)}s`;
/** @param {Happening} event */
const isViolation = (event) => event.verdict !== "" && event.verdict !== "allow";
/** @param {Happening} event */
const firstLine = (event) => event.text.split("\n", 1)[0];
/** Agents wrap a command in a long script, which ends with it. @param {string} text */
const shortened = (text) => (text.length > 160 ? `${text.slice(0, 40)} \u2026 ${text.slice(-100)}` : text);
/** @param {Happening} event */
const verdictOf = (event) => (event.flags & AUDITED ? `would ${event.verdict}` : event.verdict);

/** @param {Happening} event */
function styleOf(event) {
  if (event.flags & TAMPERED) return "tampered";
  if (event.type === "gap") return "deny";
  if (isViolation(event)) return event.flags & AUDITED ? "alert" : event.verdict;
  return event.flags & FAILED ? "failed" : "";
}

/** The event in one line, with what became of it. @param {Happening} event */
function lineOf(event) {
  const tampered = event.flags & TAMPERED ? "TRAIL BREAKS HERE: " : "";
  const failed = event.flags & FAILED && !isViolation(event) ? "failed: " : "";
  const judged = event.rules ? `  <- ${verdictOf(event)} by ${event.rules}` : "";
  return `${tampered}${failed}${firstLine(event)}${failed ? ` (${event.outcome})` : ""}${judged}`;
}

/** @param {Happening} event */
function actor(event) {
  const process = run.processes[event.process];
  if (!process) return "picket";
  const program = process[2].split(" => ").pop()?.split(" ")[0].split("/").pop();
  return `${program}[${process[0]}]`;
}

/** The commands that led to a process, the eldest first. @param {number} index */
function chainOf(index) {
  const chain = [];
  for (; index >= 0 && chain.length < 100; index = run.processes[index][1]) {
    chain.unshift(`[${run.processes[index][0]}] ${run.processes[index][2]}`);
  }
  return chain;
}

/** Why rules or the gateway objected, and which tool call led to it. @param {Happening} event */
function reasonsOf(event) {
  const lines = event.rules.split(", ").filter(Boolean).map((rule) => {
    const reason = Object.hasOwn(run.reasons, rule) ? run.reasons[rule].trim() : event.reason;
    return reason ? `${rule}${reason.startsWith("(") ? "" : ":"} ${reason}` : rule;
  });
  if (event.call >= 0 && event.type !== "tool") {
    const [id, summary] = run.calls[event.call];
    lines.push(`For the tool call ${summary} (${id})`);
  }
  if (event.flags & UNEXPLAINED) {
    lines.push(event.call >= 0 ? "That call had returned by then" : "No tool call explains it");
  }
  return lines;
}
