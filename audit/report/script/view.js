// Which events are shown. The address holds all of that, so that a view can be passed on.

const CONTROLS = ["search", "type", "judgement", "show", "time"];

/** What is chosen from a list. @type {Object<string, (event: Happening, value: string) => boolean>} */
const CHOICES = {
  process: (event, value) => event.process === Number(value),
  file: (event, value) => event.type === "file" && (event.place === value || event.target === value),
  host: (event, value) => event.type !== "file" && event.place === value,
  call: (event, value) => (value === "none" ? Boolean(event.flags & UNEXPLAINED) : event.call === Number(value)),
};

/** @type {Object<string, (event: Happening) => boolean>} */
const KINDS = {
  ...Object.fromEntries(EFFECTS.map(([, show, holds]) => [show, holds])),
  violations: isViolation,
  failed: (event) => Boolean(event.flags & FAILED),
  unexplained: (event) => Boolean(event.flags & UNEXPLAINED),
};

const haystacks = events.map((event) => `${event.text} ${event.rules} ${actor(event)}`.toLowerCase());
/** @type {Object<string, string>} */
let view = {};
/** The events that the view selects, whatever their time. @type {Happening[]} */
let matching = [];

const now = () => (view.time ? Number(view.time) : duration);

/** A list is not narrowed by its own choice. @param {Happening[]} among @param {string} except */
function narrowed(among, except = "") {
  const chosen = Object.keys(CHOICES).filter((name) => view[name] && name !== except);
  return among.filter((event) => chosen.every((name) => CHOICES[name](event, view[name])));
}

/** @param {string} name */
function labelOf(name) {
  const value = view[name];
  if (name === "process") return `Process ${run.processes[Number(value)]?.[0]}`;
  if (name === "call") return value === "none" ? "Unexplained" : `Call ${run.calls[Number(value)]?.[0]}`;
  return value;
}

function refresh() {
  const words = (view.search || "").toLowerCase().split(" ");
  const isOfKind = Object.hasOwn(KINDS, view.show) ? KINDS[view.show] : () => true;
  const found = events.filter(
    (event) =>
      (!view.type || event.type === view.type) &&
      (!view.judgement || event.verdict === view.judgement) &&
      isOfKind(event) &&
      words.every((word) => haystacks[event.position].includes(word)),
  );
  const past = found.filter((event) => event.time <= now());
  const shown = narrowed(past);
  matching = narrowed(found);
  for (const id of CONTROLS) part(id).value = id === "time" ? String(now()) : view[id] || "";
  part("time").ariaValueText = seconds(now());
  part("chosen").replaceChildren();
  for (const name of Object.keys(CHOICES).filter((name) => view[name])) {
    add(part("chosen"), "button", `${labelOf(name)} \u00d7`).onclick = () => toggle(name, view[name]);
  }
  part("count").textContent =
    `${shown.length.toLocaleString("en")} of ${counted(events.length, "event")}, to ${seconds(now())}`;
  drawDensity(matching, now());
  showEvents(shown);
  showTree(narrowed(past, "process"), now());
  showPlaces("file", narrowed(past, "file"));
  showPlaces("host", narrowed(past, "host"));
  const row = shown.findIndex((event) => String(event.position) === view.event);
  if (row >= 0 || now() < duration) lists.events.moveTo(row >= 0 ? row : shown.length - 1);
}

const address = () => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;

/** A step that the browser's Back undoes. @param {Object<string, string>} next */
function setView(next) {
  view = next;
  history.pushState(null, "", address());
  refresh();
}

/** @param {string} name @param {string} value */
const toggle = (name, value) => setView({ ...view, [name]: view[name] === value ? "" : value });

/** @param {Object<string, string>} next */
function openView(next) {
  setView(next);
  part("timeline").scrollIntoView();
  part("events").focus({ preventScroll: true });
}

/** Shows an event among all those around it. @param {Happening} event */
const reveal = (event) => openView({ event: String(event.position) });

/** @param {number} direction */
function jumpToViolation(direction) {
  const violations = events.filter(isViolation);
  if (direction < 0) violations.reverse();
  const beyond = violations.find((event) => view.event && (event.position - Number(view.event)) * direction > 0);
  const next = beyond || violations[0];
  setView({ ...(matching.includes(next) && view), time: "", event: String(next.position) });
}

/** The slider's keys go by events, since a step in time is either too small or too large.
 * @param {KeyboardEvent} press */
function stepTime(press) {
  const page = Math.ceil(matching.length / 10);
  /** @type {Object<string, number>} */
  const steps = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -page, PageUp: page };
  if (!Object.hasOwn(steps, press.key)) return;
  press.preventDefault();
  const times = [...new Set(matching.map((event) => event.time))].sort((one, other) => one - other);
  const index = times.filter((time) => time <= now()).length - 1 + steps[press.key];
  view.time = String(index < 0 ? 0 : (times[index] ?? duration));
  history.replaceState(null, "", address());
  refresh();
}

function readAddress() {
  view = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  refresh();
}

function start() {
  showSummary();
  showStory();
  for (const name of new Set(events.map((event) => event.type))) add(part("type"), "option", name);
  for (const name of new Set(events.map((event) => event.verdict))) if (name) add(part("judgement"), "option", name);
  part("time").max = String(duration);
  for (const id of CONTROLS) {
    part(id).oninput = part(id).onchange = (change) => {
      if (view[id] !== part(id).value) {
        view[id] = part(id).value;
        refresh();
      }
      // Browsers limit how often the address may change.
      if (change.type === "change") history.replaceState(null, "", address());
    };
  }
  part("time").onkeydown = stepTime;
  part("jumps").hidden = !events.some(isViolation);
  part("previous").onclick = () => jumpToViolation(-1);
  part("next").onclick = () => jumpToViolation(1);
  window.onhashchange = readAddress;
  window.onresize = refresh;
  readAddress();
  if (view.event) part("timeline").scrollIntoView();
}

start();
