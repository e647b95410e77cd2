// The list of every unit's kernels.

class Overview {
  static COLUMNS = [
    ["kernel", (entry) => entry.kernel?.short],
    ["unit", (entry) => entry.unit.title],
    ["arch", (entry) => entry.unit.arch],
    ["route", (entry) => entry.kernel?.route],
    ...[...FIGURES, ["loops"]].map(([name]) => [name, (entry) => entry.kernel?.ours[name]]),
    ["remarks", (entry) => entry.kernel?.remarks],
  ];

  constructor(units, open) {
    this.open = open;
    this.units = units;
    this.entries = units.flatMap((unit) =>
      unit.kernels.length
        ? unit.kernels.map((kernel) => ({ unit, kernel, id: `${unit.id}/${kernel.symbol}` }))
        : [{ unit }],
    );
    this.heads = el("div", { class: "entry" });
    this.list = new List(
      "Kernels",
      28,
      (row) => this.#row(row),
      (row) => this.#choose(row),
    );
    fill(byId("overview"), el("div", { class: "heads" }, this.heads), this.list.element);
  }

  // Those that the search finds, in the chosen order.
  get shown() {
    const words = state.get("search").toLowerCase().split(/\s+/);
    const found = this.entries.filter(({ unit, kernel }) => {
      const text = [
        kernel?.name,
        kernel?.signature,
        kernel?.symbol,
        kernel?.route,
        unit.title,
        unit.arch,
      ]
        .join(" ")
        .toLowerCase();
      return words.every((word) => text.includes(word));
    });
    const order = state.get("sort");
    const key = Overview.COLUMNS.find(([name]) => name === order.replace("-", ""))?.[1];
    return key ? sortedBy(found, key, order.startsWith("-")) : found;
  }

  show() {
    this.rows = this.shown;
    const [all, found] = [this.entries, this.rows].map(
      (some) => some.filter((each) => each.kernel).length,
    );
    const counts = `${found === all ? "" : `${found} of `}${counted(all, "kernel")} in ${counted(this.units.length, "unit")}`;
    fill(byId("title"), counts, span("faint", " · beside a figure is nvcc's, where it differs"));
    const head = ([name], at) =>
      link(() => this.#sort(name, at > 3), name, arrow(state.get("sort"), name));
    fill(this.heads, Overview.COLUMNS.map(head));
    this.list.cursor = clamped(this.list.cursor, 0, this.rows.length - 1);
    this.list.resize(this.rows.length);
  }

  focus() {
    this.list.element.focus();
  }

  search(text) {
    state.set({ search: text });
    this.show();
    return this.rows.length > 0;
  }

  confirm() {
    this.#choose(this.list.cursor);
  }

  press(key) {
    const row = movedBy(key, this.list);
    if (key === "Enter") this.confirm();
    else if (row === undefined) return false;
    else {
      this.list.cursor = row;
      this.list.reveal(row);
      this.list.redraw();
    }
    return true;
  }

  #sort(name, isNumber) {
    state.set({ sort: nextOrder(state.get("sort"), name, isNumber) });
    this.show();
    this.focus();
  }

  #choose(row) {
    this.list.cursor = row;
    if (this.rows[row]?.kernel) this.open(this.rows[row]);
  }

  #row(row) {
    const { unit, kernel } = this.rows[row];
    const figure = ([name, better]) => {
      const [ours, theirs] = [kernel.ours[name], kernel.nvccs?.[name]];
      const judged = verdict(ours, theirs, better);
      return span(
        "",
        span(judged, figureText(name, ours)),
        judged && span("faint", ` / ${figureText(name, theirs)}`),
      );
    };
    return el(
      "div",
      { class: ["entry", row === this.list.cursor && "cursor"] },
      el(
        "span",
        { class: ["clipped", !kernel && "faint"], title: kernel?.signature },
        kernel?.short ?? unit.notes[0] ?? "no kernels",
      ),
      el("span", { class: "clipped faint", title: unit.source }, unit.title),
      span("faint", unit.arch),
      kernel && [
        span("", routeChip(kernel)),
        FIGURES.map(figure),
        span("", kernel.ours.loops),
        span("", kernel.remarks),
      ],
    );
  }
}

const collator = new Intl.Collator("en", { numeric: true });

function sortedBy(items, key, isDescending) {
  const compare = (a, b) =>
    typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b);
  const [known, unknown] = [
    items.filter((each) => key(each) != null),
    items.filter((each) => key(each) == null),
  ];
  return [...known.sort((a, b) => compare(key(a), key(b)) * (isDescending ? -1 : 1)), ...unknown];
}

// An order is a column's name, after "-" if the largest comes first.
function nextOrder(order, name, isNumber) {
  const [first, second] = isNumber ? [`-${name}`, name] : [name, `-${name}`];
  return order === first ? second : first;
}

const arrow = (order, name) => (order === name ? " ▴" : order === `-${name}` ? " ▾" : "");
