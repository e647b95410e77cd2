// A list of any length, of which only the rows in sight are elements.

class List {
  static MARGIN = 12; // rows

  constructor(label, rowHeight, draw, choose) {
    Object.assign(this, {
      rowHeight,
      draw,
      choose,
      count: 0,
      cursor: -1,
      first: 0,
      drawn: new Map(),
    });
    this.window = el("div", { class: "window", onclick: (event) => this.#click(event) });
    const attributes = { class: "list", tabindex: 0, role: "group", "aria-label": label };
    this.element = el("div", { ...attributes, onscroll: () => this.#update() }, this.window);
    new ResizeObserver(() => this.#update()).observe(this.element);
  }

  resize(count) {
    this.count = count;
    this.window.style.height = `${count * this.rowHeight}px`;
    this.redraw();
  }

  redraw() {
    this.drawn.clear();
    this.#update();
  }

  get page() {
    return Math.max(1, Math.floor(this.element.clientHeight / this.rowHeight));
  }

  get top() {
    return Math.ceil(this.element.scrollTop / this.rowHeight);
  }

  // A row that is far away comes to the upper part, with room for what follows it.
  reveal(row) {
    const { top, page, rowHeight } = this;
    if (row >= top && row < top + page - 1) return;
    const above = row === top - 1 ? 0 : row === top + page - 1 ? page - 2 : Math.floor(page / 4);
    this.element.scrollTop = (row - above) * rowHeight;
    this.#update();
  }

  #click(event) {
    const row = [...this.window.children].findIndex((each) => each.contains(event.target));
    if (row >= 0 && getSelection().isCollapsed) this.choose(this.first + row, event);
  }

  // A row never moves, so the browser need not paint it again.
  #placed(row) {
    const element = this.draw(row);
    element.style.setProperty("--top", `${row * this.rowHeight}px`);
    return element;
  }

  #update() {
    const left = this.element.scrollLeft;
    const first = (this.first = clamped(this.top - List.MARGIN, 0, this.count));
    const end = Math.min(this.count, first + this.page + 2 * List.MARGIN);
    const drawn = new Map();
    for (let row = first; row < end; row++)
      drawn.set(row, this.drawn.get(row) ?? this.#placed(row));
    // Rows that stay are left in place, so that scrolling keeps a selection of text.
    const kept = new Set(drawn.values());
    for (const child of [...this.window.children]) if (!kept.has(child)) child.remove();
    let next = this.window.firstChild;
    for (const element of kept) {
      if (element === next) next = next.nextSibling;
      else this.window.insertBefore(element, next);
    }
    this.drawn = drawn;
    this.window.style.setProperty("--left", `${left}px`);
  }
}

// Where a key moves a cursor, or undefined for any other key.
function movedBy(key, { cursor, count, page }) {
  const steps = {
    ArrowDown: 1,
    j: 1,
    ArrowUp: -1,
    k: -1,
    PageDown: page,
    PageUp: -page,
    End: count,
    Home: -count,
  };
  return key in steps && count ? clamped(cursor + steps[key], 0, count - 1) : undefined;
}
