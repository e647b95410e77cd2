// Below the panes: the story of the chosen line, the remarks, the loops and each tool's findings.

class Details {
  static FIRST_ROWS = 500;

  constructor(view) {
    this.view = view;
    this.order = "";
    this.limit = Details.FIRST_ROWS;
  }

  show() {
    const { data, tables, selection } = this.view;
    const sheets = [
      ["line", selection?.frame ? `Line ${selection.frame[1]}` : "Line", () => this.#line()],
      ["remarks", `Remarks ${data.remarks.length}`, () => this.#remarks()],
      ["loops", `Loops ${data.loops.length}`, () => this.#loops()],
      ...tables.map((table) => [
        table.tool,
        `${table.tool} ${table.rows.length}`,
        () => this.#findings(table),
      ]),
    ];
    const chosen = sheets.find(([id]) => id === state.get("tab")) ?? sheets[0];
    const tab = (each, at) => {
      const onclick = () => {
        state.set({ tab: each[0] });
        this.order = "";
        if (at > 2) this.view.showHeat(each[0]);
        else this.show();
        byId("tabs").children[at].focus();
      };
      return el("button", { role: "tab", "aria-selected": each === chosen, onclick }, each[1]);
    };
    fill(byId("tabs"), sheets.map(tab));
    fill(byId("sheet"), chosen[2]());
  }

  #remark({ transform, fired, message }) {
    return [span(fired ? "good" : "warm", transform), span("", fired ? "" : "missed: ", message)];
  }

  #remarks() {
    const rows = this.view.data.remarks.map((each) => ({
      at: [each.file, each.line],
      cells: this.#remark(each),
    }));
    return rows.length
      ? this.#table(["transform", "remark"], rows)
      : empty("No transform has anything to say of this kernel.");
  }

  #loops() {
    const { data, kinds, entry } = this.view;
    const used = kinds.filter((kind) => data.loops.flat().some((loop) => loop?.mix[kind]));
    const builds = entry.kernel.nvccs ? ["nvshim", "nvcc"] : ["nvshim"];
    const rows = data.loops.flatMap((pair) => {
      const { file, line } = pair[0] ?? pair[1];
      return builds.map((build, side) => {
        const loop = pair[side];
        return {
          at: [file, line],
          cells: [
            build,
            loop?.depth,
            loop?.instructions ?? "none",
            ...used.map((kind) => loop?.mix[kind]),
          ],
        };
      });
    });
    const unit = entry.kernel.ours.counted_in.toUpperCase();
    return rows.length
      ? this.#table(["build", "depth", `${unit} instructions`, ...used], rows)
      : empty("This kernel has no loop.");
  }

  #findings({ tool, columns, rows }) {
    const hasCallees = rows.some((each) => each.isForeign);
    const cells = (row) => [...(hasCallees ? [row.kernel] : []), ...row.cells];
    const shown = rows.map((row) => ({ at: row.places[0], places: row.places, cells: cells(row) }));
    const heads = [...(hasCallees ? ["function"] : []), ...columns];
    return rows.length ? this.#table(heads, shown) : empty(`${tool} has nothing on this kernel.`);
  }

  // A row has its cells, and a file and a line that a click chooses.
  #table(columns, rows) {
    const { view } = this;
    const value = (cell) => {
      const text = cell?.textContent ?? String(cell ?? "");
      return /^-?[\d,.]+\s?[%x×]?$/.test(text)
        ? parseFloat(text.replaceAll(",", ""))
        : text || null;
    };
    const where = ([file, line]) => (file ? `${baseName(file)}:${line}` : "no line");
    const lines = rows.map((row) => ({
      ...row,
      cells: [(row.places ?? [row.at]).map(where).join(", "), ...row.cells],
    }));
    const names = ["line", ...columns];
    const isNumber = names.map((_, at) =>
      lines.some((row) => typeof value(row.cells[at]) === "number"),
    );
    const sorting = names.indexOf(this.order.replace(/^-/, ""));
    const sorted =
      sorting < 0
        ? lines
        : sortedBy(lines, (row) => value(row.cells[sorting]), this.order.startsWith("-"));
    const again = (changes) => () => {
      Object.assign(this, changes);
      this.show();
    };
    const head = (name, at) =>
      el(
        "th",
        { class: isNumber[at] && "number" },
        link(
          again({ order: nextOrder(this.order, name, isNumber[at]) }),
          name,
          arrow(this.order, name),
        ),
      );
    const line = ({ at, cells }) => {
      const frame = at && view.frameOf(...at);
      const attributes = frame
        ? {
            class: ["choice", view.isChosen(frame) && "marked"],
            onclick: () => view.select({ frame }),
          }
        : {};
      const cell = (each, column) =>
        el(
          "td",
          { class: isNumber[column] && "number" },
          frame && !column ? link(null, each) : each,
        );
      return el("tr", attributes, cells.map(cell));
    };
    return [
      el("table", {}, el("tr", {}, names.map(head)), sorted.slice(0, this.limit).map(line)),
      sorted.length > this.limit &&
        el("p", { class: "empty" }, link(again({ limit: Infinity }), `Show all ${sorted.length}`)),
    ];
  }

  #line() {
    const { view } = this;
    const frame = view.selection?.frame;
    if (!frame) return empty("Choose a line in any pane, to see what became of it.");
    const isHere = (file, line) => view.isChosen(view.frameOf(file, line));
    const remarks = view.data.remarks.filter((each) => isHere(each.file, each.line));
    const findings = view.tables.flatMap(({ tool, columns, rows }) =>
      rows
        .filter((row) => row.places.some((place) => isHere(...place)))
        .slice(0, 20)
        .map((row) => [
          span("warm", tool),
          row.cells.map((cell, at) => `${columns[at]} ${cell}`).join(", "),
        ]),
    );
    const calls = (view.selection.place ?? []).slice(1);
    const said = [...remarks.map((each) => this.#remark(each)), ...findings];
    const column = (title, ...contents) => el("div", {}, el("h3", {}, title), contents);
    return el(
      "div",
      { class: "columns" },
      column(
        `Remarks on ${view.where(frame)}`,
        said.map(([who, what]) => el("p", {}, who, " ", what)),
        said.length === 0 && el("p", { class: "faint" }, "No remarks."),
        calls.map((call) =>
          el(
            "p",
            { class: "faint" },
            "inlined at ",
            link(() => view.select({ frame: call }), view.where(call)),
          ),
        ),
      ),
      column("Its instructions, in each stage that changed it", this.#history()),
      column(`Its ${view.final.title}, beside nvcc's`, this.#beside()),
    );
  }

  #history() {
    const { view } = this;
    const rows = [];
    let before;
    for (const stage of view.data.stages.filter((each) => !each.id.startsWith("reference"))) {
      const shapes = view
        .markedRows(stage)
        .map((row) => view.data.texts[stage.texts[row]][3])
        .sort((a, b) => a - b);
      const isDiff = before?.stage.language === stage.language;
      if (shapes.join() !== (before?.shapes.join() ?? "")) {
        const spec = isDiff ? `${before.stage.id}~${stage.id}` : stage.id;
        const counts =
          isDiff && before.shapes.length !== shapes.length ? `${before.shapes.length} → ` : "";
        const open = link(() => view.arrange(["source", spec]), stage.title);
        rows.push(
          el(
            "tr",
            {},
            el("td", {}, open),
            el("td", { class: "number" }, span("faint", counts), shapes.length),
          ),
        );
      }
      before = { stage, shapes };
    }
    const isCoarse = !view.data.stages.some((stage) => /^[46]0-\d/.test(stage.id));
    return [
      rows.length
        ? el("table", {}, rows)
        : el("p", { class: "faint" }, "No instruction comes from this line."),
      rows.length > 0 &&
        isCoarse &&
        el("p", { class: "faint" }, "A dump with --dump-after=all names each transform here."),
    ];
  }

  #beside() {
    const { view } = this;
    const stages = nodes([view.final, view.reference(view.final)]);
    const tallies = stages.map((stage) =>
      Map.groupBy(view.markedRows(stage), (row) => view.data.texts[stage.texts[row]][2]),
    );
    const opcodes = [...new Set(tallies.flatMap((tally) => [...tally.keys()]))];
    const rows = opcodes.map((opcode) => [
      opcode,
      ...tallies.map((tally) => tally.get(opcode)?.length ?? 0),
    ]);
    const gap = ([, ours, theirs = 0]) => Math.abs(ours - theirs);
    const line = ([opcode, ...counts]) =>
      el(
        "tr",
        { class: !gap([opcode, ...counts]) && "faint" },
        el("td", {}, opcode),
        counts.map((count) => el("td", { class: "number" }, count)),
      );
    const total = ["all", ...stages.map((stage) => view.markedRows(stage).length)];
    const compare =
      stages.length > 1 &&
      link(() => view.arrange(["source", view.diffOf(view.final)]), "show the diff");
    const heads = [
      el("th", {}, compare),
      ["nvshim", "nvcc"].slice(0, stages.length).map((name) => el("th", { class: "number" }, name)),
    ];
    return el("table", {}, el("tr", {}, heads), [total, ...sortedBy(rows, gap, true)].map(line));
  }
}
