// One kernel: its figures, its panes, and the line that is chosen in them.
// A frame is a file's number and a line. A place is the frames of an inlined instruction.

class KernelView {
  static async of(entry, index, tables) {
    const view = new KernelView(entry, await unpacked(entry.kernel.blob), index, tables);
    const [, path, line] = state.get("line").match(/^(.*):(\d+)$/s) ?? [];
    const frame = view.frameOf(path, Number(line));
    view.selection = frame && { frame };
    await view.load(view.frameOf(state.get("file"), 1)?.[0] ?? frame?.[0] ?? 0);
    return view;
  }

  constructor(entry, data, index, tables) {
    Object.assign(this, { entry, data, kinds: index.kinds, details: new Details(this) });
    this.fileNumbers = new Map(data.files.map(({ path }, at) => [path, at]));
    this.framesWithCode = new Set(data.places.flat().map(String));
    this.final = this.stage("sass") ?? this.stage("90-device.ptx");
    // A tool may name a function that kernels call, and a row without a place is on the kernel.
    const names = new Set(index.units.flatMap((unit) => unit.kernels.map((kernel) => kernel.name)));
    const isCalled = (row) =>
      !names.has(row.kernel) &&
      (!row.places.length || row.places.some(([file]) => this.fileNumbers.has(file)));
    const placed = (row) => ({
      ...row,
      isForeign: row.kernel !== entry.kernel.name,
      places: row.places.length || !data.at ? row.places : [data.at],
    });
    const own = (row) =>
      row.kernel === entry.kernel.name || (isCalled(row) && (row.places.length || !row.kernel));
    this.tables = tables.map((table) => ({ ...table, rows: table.rows.filter(own).map(placed) }));
  }

  async load(file) {
    const blob = this.data.files[file]?.blob;
    [this.source, this.file] = [blob && (await unpacked(blob)), file];
  }

  stage = (id) => this.data.stages.find((each) => each.id === id);
  where = ([file, line]) => `${baseName(this.data.files[file].path)}:${line}`;
  frameOf = (path, line) =>
    this.fileNumbers.has(path) && line ? [this.fileNumbers.get(path), line] : undefined;
  hasCode = (frame) => this.framesWithCode.has(String(frame));
  isChosen = (frame) => Boolean(frame) && String(frame) === String(this.selection?.frame);
  isMarked = (stage, row) =>
    row >= 0 && (this.marks[stage.places[row]] || this.isExact(stage, row));
  markedRows = (stage) => [...stage.places.keys()].filter((row) => this.marks[stage.places[row]]);
  reference = (stage) =>
    this.stage({ sass: "reference.sass", "90-device.ptx": "reference.ptx" }[stage.id]);

  // PTX and the SASS that was made from it share the numbers of the PTX's lines.
  origin(stage, row) {
    const build = {
      sass: "own",
      "90-device.ptx": "own",
      "reference.sass": "nvcc",
      "reference.ptx": "nvcc",
    }[stage.id];
    return build && stage.ptxLines[row] && this.data.texts[stage.texts[row]][2]
      ? `${build} ${stage.ptxLines[row]}`
      : undefined;
  }

  isExact(stage, row) {
    const { origin, rows, stage: drawn } = this.selection ?? {};
    return rows
      ? drawn === stage && row >= rows[0] && row <= rows.at(-1)
      : Boolean(origin) && origin === this.origin(stage, row);
  }

  selectionAt(stage, row) {
    const place = this.data.places[stage.places[row]] ?? [];
    return { frame: place[0], place, origin: this.origin(stage, row) };
  }

  counterpart(stage) {
    const alike = this.data.stages.filter((each) => each.language === stage.language);
    return this.reference(stage) ?? alike[alike.indexOf(stage) - 1] ?? alike[1];
  }

  // nvcc's code, or the earlier stage, is on the left.
  diffOf(stage) {
    const other = this.counterpart(stage);
    if (!other) return stage.id;
    return stage.id.startsWith("reference") ? `${stage.id}~${other.id}` : `${other.id}~${stage.id}`;
  }

  runs(old, stage) {
    const { diffs } = this.data;
    return (
      diffs[`${old.id}~${stage.id}`] ??
      diffs[`${stage.id}~${old.id}`].map(([a, b, length]) => [b, a, length])
    );
  }

  get heat() {
    const tool = state.get("heat");
    return tool
      ? this.tables.find((table) => table.tool === tool)
      : this.tables.find((table) => table.rows.length);
  }

  // By line: a tool's heat, or else the number of instructions.
  amounts(file) {
    const amounts = new Map();
    const add = (frame, amount) =>
      frame?.[0] === file && amounts.set(frame[1], (amounts.get(frame[1]) ?? 0) + amount);
    const { heat } = this;
    if (heat)
      for (const row of heat.rows)
        for (const place of row.places) add(this.frameOf(...place), row.heat);
    else
      for (const place of this.final.places)
        for (const frame of this.data.places[place]) add(frame, 1);
    return amounts;
  }

  get layouts() {
    const irs = this.data.stages.filter((each) => each.language === "ir");
    const ir = this.stage("80-final.ll") ?? irs.at(-1);
    const [ptx, sass] = [this.stage("90-device.ptx"), this.stage("sass")];
    const layouts = [
      ["Stages", nodes([ir?.id, ptx.id, sass?.id])],
      sass && this.reference(sass) && ["SASS against nvcc's", [this.diffOf(sass)]],
      this.reference(ptx) && ["PTX against nvcc's", [this.diffOf(ptx)]],
      irs.length > 1 && ["IR changes", [this.diffOf(ir)]],
      ["Control flow", [`graph:${this.final.id}`, this.final.id]],
    ];
    return layouts.filter(Boolean).map(([name, specs]) => [name, ["source", ...specs]]);
  }

  show() {
    const { unit, kernel } = this.entry;
    const rest = kernel.signature.slice(
      kernel.signature.indexOf(kernel.short) + kernel.short.length,
    );
    fill(
      byId("title"),
      span("faint", `${unit.title} · ${unit.arch} · `),
      el("span", { title: kernel.signature }, kernel.short),
      span("faint", rest),
    );
    const figure = ([name, better]) => {
      const [ours, theirs] = [kernel.ours[name], kernel.nvccs?.[name]];
      const value = el("b", { class: verdict(ours, theirs, better) }, figureText(name, ours));
      return (
        ours != null &&
        span(
          "figure",
          `${name} `,
          value,
          theirs != null && span("faint", ` nvcc ${figureText(name, theirs)}`),
        )
      );
    };
    const notes = unit.notes.map((note) => span("note", `Note: ${note}`));
    fill(
      byId("facts"),
      span("route", routeChip(kernel), ` ${kernel.reason}`),
      FIGURES.map(figure),
      notes,
    );
    this.#mark();
    this.#build(state.get("panes").split(","));
    this.details.show();
  }

  arrange(specs, focused = specs.length - 1) {
    state.set({ panes: specs.join() });
    this.#build(specs);
    this.panes[clamped(focused, 0, this.panes.length - 1)].focus();
  }

  // Without a spec, the pane closes. The others keep their places.
  replace(pane, spec) {
    const at = this.panes.indexOf(pane);
    const next = spec && paneOf(this, spec);
    if (!next && this.panes.length === 1) return;
    const hadFocus = pane.element.contains(document.activeElement);
    this.panes.splice(at, 1, ...nodes([next]));
    pane.element.replaceWith(...nodes([next?.element]));
    if (next) next.follow();
    if (this.focused === pane) this.focused = this.panes[Math.min(at, this.panes.length - 1)];
    if (hadFocus) this.focused.focus();
    if (spec !== pane.spec) state.set({ panes: this.panes.map((each) => each.spec).join() });
    this.#layoutButtons();
  }

  #build(specs) {
    const made = (some) => nodes(some.map((spec) => paneOf(this, spec)));
    this.panes = made(specs);
    if (this.panes.length < specs.length) this.panes = made(this.layouts[0][1]); // it was another kernel's
    this.focused = this.panes[0];
    fill(
      byId("panes"),
      this.panes.map((pane) => pane.element),
    );
    for (const pane of this.panes) pane.follow();
    this.#layoutButtons();
  }

  #layoutButtons() {
    const current = this.panes.map((pane) => pane.spec);
    const button = ([name, specs], at) =>
      el(
        "button",
        {
          title: `Key ${at + 1}`,
          "aria-pressed": specs.join() === current.join(),
          onclick: () => this.arrange(specs),
        },
        name,
      );
    const unseen = ["source", ...this.data.stages.map((each) => each.id)].find(
      (id) => !current.includes(id),
    );
    fill(
      byId("layouts"),
      this.layouts.map(button),
      el("button", { onclick: () => this.arrange([...current, unseen ?? "source"]) }, "Add a pane"),
    );
  }

  #mark() {
    this.marks = this.data.places.map((place) => place.some(this.isChosen));
  }

  async select(selection, from) {
    const { frame } = (this.selection = selection);
    state.set({ line: frame && `${this.data.files[frame[0]].path}:${frame[1]}`, file: "" });
    this.#mark();
    this.details.show();
    for (const pane of this.panes) pane === from ? pane.refresh() : pane.follow();
    if (frame && frame[0] !== this.file) await this.showFile(frame[0]);
  }

  async showFile(file) {
    const request = (this.request = {});
    const blob = this.data.files[file].blob;
    const source = blob && (await unpacked(blob));
    if (request !== this.request) return;
    Object.assign(this, { file, source });
    state.set({ file: file !== (this.selection?.frame?.[0] ?? 0) && this.data.files[file].path });
    this.#sourceAgain();
  }

  showHeat(tool) {
    state.set({ heat: tool || "none" });
    this.#sourceAgain();
    this.details.show();
  }

  #sourceAgain() {
    for (const pane of [...this.panes])
      pane.spec === "source" ? this.replace(pane, "source") : pane.refresh();
  }

  focus() {
    this.focused.focus();
  }

  search(text, step = 0) {
    return !text || this.focused.search(text, step);
  }

  confirm(text, step) {
    this.search(text, step);
  }

  press(key) {
    const layout = this.layouts[key - 1];
    const step = { h: -1, l: 1 }[key];
    if (layout) this.arrange(layout[1]);
    else if (step) this.panes[this.panes.indexOf(this.focused) + step]?.focus();
    else return this.focused.press(key);
    return true;
  }
}
