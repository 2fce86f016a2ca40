// Draws the events that the view selects, and their processes, files and hosts.

const lists = {
  events: new ListBox("events"),
  tree: new ListBox("tree"),
  file: new ListBox("files"),
  host: new ListBox("hosts"),
};

/** @param {Happening[]} matching @param {number} now */
function drawDensity(matching, now) {
  const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById("density"));
  const width = (canvas.width = canvas.clientWidth || 800);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  /** @param {number} time */
  const columnOf = (time) => Math.floor((time / duration) * (width / 4 - 1));
  const counts = new Array(columnOf(duration) + 1).fill(0);
  for (const event of matching) counts[columnOf(event.time)]++;
  const tallest = Math.sqrt(Math.max(1, ...counts));
  counts.forEach((count, column) => {
    pen.fillStyle = column <= columnOf(now) ? "#4a7fc1" : "#8885";
    pen.fillRect(column * 4, 64, 3, (-56 * Math.sqrt(count)) / tallest);
  });
  pen.fillStyle = "#d1242f";
  for (const event of matching.filter(isViolation)) pen.fillRect(columnOf(event.time) * 4, 0, 3, 64);
}

/** @param {Happening[]} shown */
function showEvents(shown) {
  lists.events.show(shown.length, (index) => {
    const event = shown[index];
    return {
      lead: `${seconds(event.time).padStart(10)}  ${actor(event).padEnd(18)} `,
      text: lineOf(event),
      style: styleOf(event),
      chosen: view.event === String(event.position),
      choose: () => toggle("event", String(event.position)),
    };
  });
  const event = view.event ? events[Number(view.event)] : undefined;
  const lines = event && [
    `Record ${event.seq}: ${lineOf(event)}`,
    event.text.slice(firstLine(event).length + 1),
    event.outcome,
    ...reasonsOf(event),
    ...chainOf(event.process),
  ];
  part("detail").textContent = lines?.filter(Boolean).join("\n") ?? "Choose an event to see it in full.";
}

/** Those that have a shown event or a descendant with one.
 * @param {Happening[]} shown @param {number} now */
function showTree(shown, now) {
  const { processes } = run;
  const wanted = new Set(shown.map((event) => event.process));
  const styles = new Map(shown.filter(isViolation).map((event) => [event.process, styleOf(event)]));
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
  lists.tree.show(rows.length, (position) => {
    const [index, depth] = rows[position];
    const [pid, , command, , end] = processes[index];
    const gone = now < duration && end >= 0 && end <= now;
    return {
      lead: `${"  ".repeat(Math.min(depth, 15))}[${pid}] `,
      text: `${command}${gone ? "  (ended)" : ""}`,
      style: styles.get(index) || (gone ? "dim" : ""),
      chosen: view.process === String(index),
      choose: () => toggle("process", String(index)),
    };
  });
}

/** @param {Happening} event @param {boolean} isTarget */
function verbsOf(event, isTarget) {
  const verbs = event.type === "tool" ? ["tool"] : event.text.split(" ", 1)[0].split(",");
  if (event.flags & FAILED) return verbs.map((verb) => `${verb} failed`);
  return isTarget ? verbs.map((verb) => `target of ${verb}`) : verbs;
}

/** What was touched, with violations first, then changes, and what only failed last.
 * @param {"file" | "host"} kind @param {Happening[]} shown */
function showPlaces(kind, shown) {
  /** @type {Map<string, {count: number, verbs: Set<string>, weight: number, style: string}>} */
  const places = new Map();
  for (const event of shown) {
    if (!event.place || (event.type === "file") !== (kind === "file")) continue;
    const weight = isViolation(event) ? 3 : event.flags & CHANGED ? 2 : event.flags & FAILED ? 0 : 1;
    for (const name of event.target ? [event.place, event.target] : [event.place]) {
      const place = places.get(name) || { count: 0, verbs: new Set(), weight: -1, style: "" };
      places.set(name, place);
      place.count++;
      for (const verb of verbsOf(event, name !== event.place)) place.verbs.add(verb);
      if (weight > place.weight) Object.assign(place, { weight, style: weight === 2 ? "changed" : styleOf(event) });
    }
  }
  const rows = [...places].sort((one, other) => other[1].weight - one[1].weight);
  lists[kind].show(rows.length, (index) => {
    const [name, { count, verbs, style }] = rows[index];
    return {
      lead: `${String(count).padStart(5)}  `,
      text: `${name}  (${[...verbs].join(", ")})`,
      style,
      chosen: view[kind] === name,
      choose: () => toggle(kind, name),
    };
  });
}
