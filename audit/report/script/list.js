// A list of any length, from which a row is chosen by pointer or by keyboard.

/** @typedef {{lead: string, text: string, style: string, chosen: boolean, choose: () => void}} Row */

class ListBox {
  /** @param {string} id */
  constructor(id) {
    this.box = part(id);
    this.sheet = add(this.box, "div");
    this.count = 0;
    this.active = 0;
    /** @type {(index: number) => Row} */
    this.rowAt;
    this.box.onscroll = () => this.draw();
    this.box.onkeydown = (press) => this.press(press);
  }

  get rowHeight() {
    return parseInt(getComputedStyle(this.box).getPropertyValue("--row"));
  }

  /** @param {number} count @param {(index: number) => Row} rowAt */
  show(count, rowAt) {
    this.count = count;
    this.rowAt = rowAt;
    this.active = Math.max(0, Math.min(this.active, count - 1));
    this.sheet.style.height = `${count * this.rowHeight}px`;
    this.draw();
  }

  /** @param {number} index */
  moveTo(index) {
    const { box, rowHeight } = this;
    this.active = Math.max(0, Math.min(index, this.count - 1));
    const top = this.active * rowHeight;
    box.scrollTop = Math.max(Math.min(box.scrollTop, top), top + rowHeight - box.clientHeight);
    this.draw();
  }

  /** @param {KeyboardEvent} press */
  press(press) {
    const page = Math.floor(this.box.clientHeight / this.rowHeight);
    /** @type {Object<string, number>} */
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: this.count, Home: -this.count };
    if (Object.hasOwn(steps, press.key)) this.moveTo(this.active + steps[press.key]);
    else if (this.count > 0 && ["Enter", " "].includes(press.key)) this.rowAt(this.active).choose();
    else return;
    press.preventDefault();
  }

  // Only the rows in view exist.
  draw() {
    const { box, sheet, rowHeight } = this;
    sheet.replaceChildren();
    const first = Math.floor(box.scrollTop / rowHeight);
    for (let index = first; index < Math.min(this.count, first + 20); index++) {
      const { lead, text, style, chosen, choose } = this.rowAt(index);
      const row = add(sheet, "div", "", `row ${style} ${index === this.active ? "active" : ""}`);
      add(row, "span", lead, "lead");
      add(row, "span", text);
      row.id = `${box.id}-${index}`;
      row.role = "option";
      row.ariaSelected = String(chosen);
      row.style.top = `${index * rowHeight}px`;
      row.title = text;
      row.onclick = () => {
        this.active = index;
        choose();
      };
    }
    box.setAttribute("aria-activedescendant", `${box.id}-${this.active}`);
  }
}
