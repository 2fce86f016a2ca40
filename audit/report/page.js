// Draws the report. A workload chose most of the text, so it goes only into textContent.
"use strict";

/**
 * Times are microseconds since the start. A process is its position among them, or -1.
 * @typedef {[seq: number, time: number, type: string, process: number, verdict: string,
 *   text: string, subject: string, rules: string, outcome: string]} Happening
 * @typedef {[pid: number, parent: number, command: string, start: number, end: number]} Process
 * @typedef {{sandbox: string, status: ?number, reason: string, cause: string, gaps: number,
 *   omitted: number, whole: boolean, proof: string, reasons: Object<string, string>,
 *   facts: string[][], processes: Process[]}} Run
 * @typedef {{text: string, style: string, choose: () => void}} Row
 */

const ROW_HEIGHT = 22;
const MOST_VIOLATIONS = 200;

/** @param {string} id */
const part = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {{run: Run, events: Happening[]}} */
const { run, events } = JSON.parse(part("data").textContent || "");
const duration = events.reduce((last, event) => Math.max(last, event[1]), 1);
const haystacks = events.map((event) => `${event[5]} ${event[7]} ${actor(event)}`.toLowerCase());
let chosenProcess = -1;

/** @param {Element} parent @param {string} tag @param {string} text @param {string} style */
function add(parent, tag, text = "", style = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  child.className = style;
  return child;
}

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
/** @param {number} time */
const seconds = (time) => `${(time / 1e6).toFixed(3)}s`;
/** @param {Happening} event */
const isViolation = (event) => event[4] !== "" && event[4] !== "allow";

/** @param {Happening} event */
function actor(event) {
  const process = run.processes[event[3]];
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

/**
 * Only the rows in view exist, so the length does not matter.
 * @param {string} id @param {number} count @param {(index: number) => Row} rowAt
 */
function showList(id, count, rowAt) {
  const list = part(id);
  list.replaceChildren();
  const sheet = add(list, "div");
  sheet.style.height = `${count * ROW_HEIGHT}px`;
  const draw = () => {
    sheet.replaceChildren();
    const first = Math.floor(list.scrollTop / ROW_HEIGHT);
    for (let index = first; index < Math.min(count, first + 16); index++) {
      const { text, style, choose } = rowAt(index);
      const row = add(sheet, "div", text, `row ${style}`);
      row.style.top = `${index * ROW_HEIGHT}px`;
      row.title = text;
      row.onclick = choose;
    }
  };
  list.onscroll = draw;
  if (id === "events" && Number(part("time").value) < duration) list.scrollTop = list.scrollHeight;
  draw();
}

function showVerdict() {
  const violations = events.filter(isViolation);
  const blocked = violations.some((event) => event[4] !== "alert");
  /** @type {Object<string, string>} */
  const endings = {
    "": "The trail has no end",
    exited: `Exited with status ${run.status}`,
    rule: `Killed by rule ${run.cause}`,
    limit: `Ended by its ${run.cause} limit`,
    timeout: "Ended by its time limit",
  };
  const ending = endings[run.reason] || `Ended by ${run.cause || run.reason}`;
  document.title = `Picket: ${run.sandbox}`;
  part("headline").textContent = `${ending}, with ${counted(violations.length, "violation")}`;
  const doubtful = violations.length > 0 || !run.whole || run.gaps > 0 || run.reason !== "exited";
  part("verdict").className = blocked ? "deny" : doubtful ? "alert" : "good";
  part("proof").className = run.whole && run.gaps === 0 ? "good" : "deny";
  part("proof").textContent =
    `The trail is ${run.proof}.` +
    (run.gaps ? ` It has ${counted(run.gaps, "gap")}, where events are missing.` : "") +
    (run.omitted ? ` This page leaves out ${counted(run.omitted, "event")}.` : "");
  for (const [name, value] of [["Sandbox", run.sandbox], ...run.facts]) {
    add(part("facts"), "dt", name);
    add(part("facts"), "dd", value);
  }
  part("incidents").hidden = violations.length === 0;
  // The strongest come first, so that no flood of alerts buries them.
  const order = ["kill", "freeze", "deny", "alert"];
  violations.sort((one, other) => order.indexOf(one[4]) - order.indexOf(other[4]));
  violations.slice(0, MOST_VIOLATIONS).forEach(showViolation);
  if (violations.length > MOST_VIOLATIONS) {
    add(part("violations"), "p", "The rest are in the timeline, under their verdicts.", "dim");
  }
}

/** @param {Happening} event */
function showViolation(event) {
  const card = add(part("violations"), "article");
  add(card, "strong", `${event[4]}: ${event[5]}`, event[4]);
  add(card, "span", ` at ${seconds(event[1])}, record ${event[0]}; ${event[8]}`, "dim");
  for (const rule of event[7].split(", ")) {
    const reason = Object.hasOwn(run.reasons, rule) ? run.reasons[rule].trim() : "";
    add(card, "p", reason ? `${rule}: ${reason}` : rule);
  }
  const chain = add(card, "ol");
  for (const command of chainOf(event[3])) add(chain, "li", command);
}

/** @param {Happening[]} matching @param {number} now */
function drawDensity(matching, now) {
  const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById("density"));
  const width = (canvas.width = canvas.clientWidth || 800);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  /** @param {number} time */
  const columnOf = (time) => Math.floor((time / duration) * (width / 4 - 1));
  const counts = new Array(columnOf(duration) + 1).fill(0);
  for (const event of matching) counts[columnOf(event[1])]++;
  const tallest = Math.sqrt(Math.max(1, ...counts));
  counts.forEach((count, column) => {
    pen.fillStyle = column <= columnOf(now) ? "#4a7fc1" : "#8885";
    pen.fillRect(column * 4, 64, 3, (-56 * Math.sqrt(count)) / tallest);
  });
  pen.fillStyle = "#d1242f";
  for (const event of matching.filter(isViolation)) pen.fillRect(columnOf(event[1]) * 4, 0, 3, 64);
}

/** @param {Happening[]} shown */
function showEvents(shown) {
  showList("events", shown.length, (index) => {
    const event = shown[index];
    const judged = event[7] ? `  <- ${event[4]} by ${event[7]}` : "";
    const line = `${event[5].split("\n")[0]}${judged}`;
    const lines = [`Record ${event[0]}: ${event[5]}${judged}`, event[8], ...chainOf(event[3])];
    return {
      text: `${seconds(event[1]).padStart(10)}  ${actor(event).padEnd(18)} ${line}`,
      style: event[2] === "gap" ? "deny" : event[4],
      choose: () => (part("detail").textContent = lines.join("\n")),
    };
  });
}

/** Those that had started by then, and have a shown event or a descendant with one.
 * @param {Happening[]} shown @param {number} now */
function showTree(shown, now) {
  const { processes } = run;
  const wanted = new Set(shown.map((event) => event[3]));
  const styles = new Map(shown.filter(isViolation).map((event) => [event[3], event[4]]));
  /** @type {Map<number, number[]>} */
  const children = new Map();
  for (let index = processes.length - 1; index >= 0; index--) {
    if (!wanted.has(index)) continue;
    const parent = processes[index][1];
    wanted.add(parent);
    if (!children.has(parent)) children.set(parent, []);
    children.get(parent)?.push(index);
  }
  /** @type {number[][]} */
  const rows = [];
  const waiting = [[-1, -1]];
  for (let next; (next = waiting.pop()); ) {
    const [index, depth] = next;
    if (index >= 0) rows.push(next);
    for (const child of children.get(index) || []) waiting.push([child, depth + 1]);
  }
  showList("tree", rows.length, (position) => {
    const [index, depth] = rows[position];
    const [pid, , command, , end] = processes[index];
    const gone = now < duration && end >= 0 && end <= now;
    return {
      text: `${"   ".repeat(Math.min(depth, 30))}[${pid}] ${command}${gone ? "  (ended)" : ""}`,
      style: styles.get(index) || (gone ? "dim" : ""),
      choose: () => chooseProcess(index),
    };
  });
}

/** What was touched, with violations and changes first.
 * @param {string} id @param {Happening[]} shown */
function showSubjects(id, shown) {
  /** @type {Map<string, {count: number, verbs: Set<string>, style: string}>} */
  const subjects = new Map();
  for (const event of shown) {
    if (!event[6] || (event[2] === "file") !== (id === "files")) continue;
    const subject = subjects.get(event[6]) || { count: 0, verbs: new Set(), style: "" };
    subjects.set(event[6], subject);
    subject.count++;
    for (const verb of event[5].split(" ", 1)[0].split(",")) subject.verbs.add(verb);
    if (isViolation(event)) subject.style = event[4];
  }
  /** @param {{verbs: Set<string>, style: string}} subject */
  const weight = ({ verbs, style }) => (style ? 2 : Number(verbs.size > 1 || !verbs.has("read")));
  const rows = [...subjects].sort((one, other) => weight(other[1]) - weight(one[1]));
  showList(id, rows.length, (index) => {
    const [name, { count, verbs, style }] = rows[index];
    return {
      text: `${String(count).padStart(5)}  ${name}  (${[...verbs].join(", ")})`,
      style,
      choose: () => {
        part("search").value = name;
        refresh();
      },
    };
  });
}

/** @param {number} index */
function chooseProcess(index) {
  chosenProcess = index;
  part("process").hidden = index < 0;
  if (index >= 0) part("process").textContent = `Process ${run.processes[index][0]} \u00d7`;
  refresh();
}

const controls = ["search", "type", "judgement", "time"];

function refresh() {
  const [search, type, verdict, time] = controls.map((id) => part(id).value);
  const words = search.toLowerCase().split(" ");
  const now = Number(time);
  const matching = events.filter(
    (event, index) =>
      (!type || event[2] === type) &&
      (!verdict || event[4] === verdict) &&
      (chosenProcess < 0 || event[3] === chosenProcess) &&
      words.every((word) => haystacks[index].includes(word)),
  );
  const shown = matching.filter((event) => event[1] <= now);
  part("count").textContent =
    `${shown.length.toLocaleString("en")} of ${counted(events.length, "event")}, to ${seconds(now)}`;
  drawDensity(matching, now);
  showEvents(shown);
  showTree(shown, now);
  showSubjects("files", shown);
  showSubjects("hosts", shown);
}

// The address holds the view, so that it can be passed on.
function remember() {
  const view = new URLSearchParams(controls.map((id) => [id, part(id).value]));
  history.replaceState(null, "", `#${view}`);
}

function start() {
  showVerdict();
  for (const [id, column] of Object.entries({ type: 2, judgement: 4 })) {
    for (const name of new Set(events.map((event) => String(event[column])))) {
      if (name) add(part(id), "option", name);
    }
  }
  part("time").max = String(duration);
  const view = new URLSearchParams(location.hash.slice(1));
  for (const id of controls) {
    part(id).value = view.get(id) ?? (id === "time" ? String(duration) : "");
    part(id).oninput = refresh;
    part(id).onchange = remember;
  }
  part("filters").onsubmit = (submission) => submission.preventDefault();
  part("process").onclick = () => chooseProcess(-1);
  window.onresize = refresh;
  refresh();
}

start();
