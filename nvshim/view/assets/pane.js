// A pane shows the source, a stage's code or graph, or the diff of two stages.
// The fragment spells them as `source`, `STAGE`, `graph:STAGE` and `OLD~NEW`.

const ROW_HEIGHT = 18;
const band = (file, line) => `hsl(${(line * 137.5 + file * 60) % 360} 55% 58%)`;

function coloured(text, spans) {
  const characters = [...text]; // lengths count code points
  const pieces = [];
  for (let at = 0, start = 0; at < spans.length; start += spans[at + 1], at += 2) {
    const piece = characters.slice(start, start + spans[at + 1]).join("");
    pieces.push(spans[at] ? span(`t${spans[at]}`, piece) : piece);
  }
  return span("text", pieces);
}

function paneOf(view, spec) {
  const [old, stage] = spec.split("~").map((id) => view.stage(id));
  const drawn = view.stage(spec.replace(/^graph:/, ""));
  if (spec === "source") return new SourcePane(view, spec);
  if (old && stage)
    return old !== stage && old.language === stage.language && new DiffPane(view, spec, stage, old);
  return drawn && new (drawn === old ? CodePane : GraphPane)(view, spec, drawn);
}

// What has a cursor over rows, or over blocks. `rows` is the List or the Drawing.
class Pane {
  constructor(view, spec, stage) {
    Object.assign(this, { view, spec, stage });
    this.status = el("div", { class: "status faint clipped" });
    this.controls = el("div", { class: "bar" });
    this.body = el("div", { class: "body", tabindex: -1 });
    this.element = el(
      "section",
      { class: "pane", onfocusin: () => (view.focused = this) },
      this.controls,
      this.body,
      this.status,
    );
  }

  bar(...extras) {
    const { view, stage } = this;
    const stages = view.data.stages.map((each) => [each.id, each.title]);
    const toggle = (text, title, isOn, onclick) =>
      el("button", { title, "aria-pressed": isOn, onclick }, text);
    fill(
      this.controls,
      extras[0],
      menu("Stage", [["source", "Source"], ...stages], stage?.id ?? "source", (id) =>
        this.goTo(id),
      ),
      extras.slice(1),
      stage &&
        view.counterpart(stage) &&
        toggle("Diff", "Compare (d)", this instanceof DiffPane, () => this.press("d")),
      stage &&
        toggle("Graph", "Control flow (g)", this instanceof GraphPane, () => this.press("g")),
      el(
        "button",
        {
          class: "close",
          title: "Close",
          "aria-label": "Close pane",
          onclick: () => view.replace(this),
        },
        "✕",
      ),
    );
  }

  goTo(id) {
    this.view.replace(this, id);
  }

  focus() {
    (this.rows?.element ?? this.body).focus({ preventScroll: true });
  }

  moveTo(row) {
    this.rows.cursor = row;
    this.rows.reveal(row);
    this.view.select(this.selectionAt(row), this);
  }

  // To the next row that passes the test, going round the end.
  seek(test, step, from = this.rows.cursor) {
    const { count } = this.rows;
    for (let distance = 1; distance <= count; distance++) {
      const row = (Math.max(from, step < 0 ? 0 : -1) + step * distance + count) % count;
      if (test(row)) return row;
    }
  }

  search(text, step) {
    if (!this.rows) return false;
    const matches = (row) => this.textAt(row).toLowerCase().includes(text.toLowerCase());
    const row = this.seek(matches, step || 1, this.rows.cursor - !step);
    if (row !== undefined) this.moveTo(row);
    return row !== undefined;
  }

  press(key) {
    const { view, stage, rows } = this;
    const startOfRun = (test) => (row) => test(row) && !(row && test(row - 1));
    let row;
    if (stage && key === "g")
      view.replace(this, this instanceof GraphPane ? stage.id : `graph:${stage.id}`);
    else if (stage && key === "d")
      view.replace(this, this instanceof DiffPane ? stage.id : view.diffOf(stage));
    else if (key === "[" || key === "]") {
      const ids = ["source", ...view.data.stages.map((each) => each.id)];
      this.goTo(
        ids[
          clamped(ids.indexOf(stage?.id ?? "source") + (key === "]" ? 1 : -1), 0, ids.length - 1)
        ],
      );
    } else if (!rows) return false;
    else if (key === "n" || key === "N") {
      if (
        (row = this.seek(
          startOfRun((at) => this.isMarked(at)),
          key === "n" ? 1 : -1,
        )) === undefined
      )
        return true;
      rows.reveal((rows.cursor = row));
      this.refresh();
    } else {
      const isChange = this.isChanged && (key === "c" || key === "C");
      row = isChange
        ? this.seek(
            startOfRun((at) => this.isChanged(at)),
            key === "c" ? 1 : -1,
          )
        : movedBy(key, rows);
      if (row === undefined) return false;
      this.moveTo(row);
    }
    return true;
  }

  // After another pane has chosen a line.
  follow() {
    if (!this.rows) return;
    const row =
      this.seek((at) => this.isExact?.(at), 1, -1) ?? this.seek((at) => this.isMarked(at), 1, -1);
    if (row !== undefined) this.rows.reveal((this.rows.cursor = row));
    this.refresh();
  }

  tell(marked) {
    const total = this.stage.texts.filter((text) => this.view.data.texts[text][2]).length;
    const { frame } = this.view.selection ?? {};
    const counts = [counted(total, "instruction"), frame && `, ${marked} from line ${frame[1]}`];
    fill(this.status, this.stage.estimated && span("warm", "lines are estimates · "), counts);
  }
}

class ListPane extends Pane {
  list(label, count) {
    this.rows = new List(
      label,
      ROW_HEIGHT,
      (row) => this.draw(row),
      (row, event) => this.click(row, event),
    );
    const onclick = (event) =>
      this.rows.reveal(Math.floor((event.offsetY / this.map.clientHeight) * count));
    this.map = el("canvas", { class: "map", width: 2, height: 400, "aria-hidden": true, onclick });
    fill(this.body, this.rows.element, this.map);
    this.rows.resize(count);
  }

  click(row) {
    this.moveTo(row);
  }

  // The strip beside the rows shows where the marks and the changes are.
  refresh() {
    if (!this.rows) return;
    this.rows.redraw();
    const { count, page } = this.rows;
    const [canvas, step] = [this.map.getContext("2d"), this.map.height / Math.max(count, page)];
    canvas.clearRect(0, 0, 2, this.map.height);
    const paint = (colour, left, test) => {
      canvas.fillStyle = colour;
      for (let row = 0; row < count; row++)
        if (test(row)) canvas.fillRect(left, row * step, 2, Math.max(step, 1));
    };
    if (this.isChanged) paint("#e0a030", 0, (row) => this.isChanged(row));
    paint("#3b8cf0", this.isChanged ? 1 : 0, (row) => this.isMarked(row));
  }

  code(stage, row) {
    const { data, file } = this.view;
    const [text, spans] = data.texts[stage.texts[row]];
    const place = data.places[stage.places[row]];
    const title = place.map((frame) => this.view.where(frame)).join("\ninlined at ") || null;
    const frame = place.find((each) => each[0] === file) ?? place[0];
    const attributes = frame && {
      class: ["gutter", frame[0] !== file && "elsewhere"],
      title,
      "--band": band(...frame),
    };
    return [el("span", attributes ?? { class: "gutter" }, frame?.[1]), coloured(text, spans)];
  }
}

class CodePane extends ListPane {
  constructor(view, spec, stage) {
    super(view, spec, stage);
    this.bar();
    this.list(stage.title, stage.texts.length);
  }

  isMarked = (row) => this.view.isMarked(this.stage, row);
  isExact = (row) => this.view.isExact(this.stage, row);
  selectionAt = (row) => this.view.selectionAt(this.stage, row);
  textAt = (row) => this.view.data.texts[this.stage.texts[row]][0];

  draw(row) {
    const { view, stage } = this;
    const marks = [view.isMarked(stage, row) && "marked", view.isExact(stage, row) && "exact"];
    return el(
      "div",
      { class: ["row", marks, row === this.rows.cursor && "cursor"] },
      this.code(stage, row),
    );
  }

  refresh() {
    super.refresh();
    this.tell(this.view.markedRows(this.stage).length);
  }
}

class DiffPane extends ListPane {
  constructor(view, spec, stage, old) {
    super(view, spec, stage);
    this.sides = [old, stage];
    this.pairs = DiffPane.paired(view.runs(old, stage), old.texts.length, stage.texts.length);
    this.element.classList.add("diff");
    const others = view.data.stages.filter(
      (each) => each !== stage && each.language === stage.language,
    );
    const choices = others.map((each) => [each.id, each.title]);
    this.bar([
      menu("Compared with", choices, old.id, (id) => view.replace(this, `${id}~${stage.id}`)),
      span("faint", "→"),
    ]);
    const changes = [0, 1].map(
      (side) => this.pairs.filter((pair) => !pair[2] && pair[side] >= 0).length,
    );
    const summary = [
      span("bad", `−${changes[0]}`),
      " ",
      span("good", `+${changes[1]}`),
      " rows · c goes to the next change",
    ];
    fill(this.status, changes[0] + changes[1] ? summary : "The same, but for numbering");
    this.list(`${stage.title} against ${old.title}`, this.pairs.length);
    this.shift = 0;
    this.element.addEventListener(
      "wheel",
      (event) => this.#slide(event.shiftKey ? event.deltaY : event.deltaX),
      { passive: true },
    );
  }

  // Each is the row in the old and in the new, or -1, and whether they are the same.
  static paired(runs, oldCount, newCount) {
    const pairs = [];
    let [a, b] = [0, 0];
    for (const [oldStart, newStart, length] of [...runs, [oldCount, newCount, 0]]) {
      while (a < oldStart || b < newStart)
        pairs.push([a < oldStart ? a++ : -1, b < newStart ? b++ : -1, false]);
      while (a < oldStart + length) pairs.push([a++, b++, true]);
    }
    return pairs;
  }

  goTo(id) {
    const stage = this.view.stage(id);
    this.view.replace(this, stage ? this.view.diffOf(stage) : id);
  }

  isChanged = (row) => !this.pairs[row][2];
  isMarked = (row) =>
    this.sides.some((stage, side) => this.view.isMarked(stage, this.pairs[row][side]));
  textAt = (row) =>
    this.sides
      .map((stage, side) => this.view.data.texts[stage.texts[this.pairs[row][side]]]?.[0])
      .join("\n");

  selectionAt(row) {
    const side = this.pairs[row][this.side ?? 1] < 0 ? 1 - (this.side ?? 1) : (this.side ?? 1);
    return this.view.selectionAt(this.sides[side], this.pairs[row][side]);
  }

  click(row, event) {
    this.side = event.target.closest(".half")?.nextSibling ? 0 : 1;
    this.moveTo(row);
  }

  press(key) {
    if (key !== "ArrowLeft" && key !== "ArrowRight") return super.press(key);
    this.#slide(key === "ArrowLeft" ? -60 : 60);
    return true;
  }

  // Both halves move sideways together.
  #slide(pixels) {
    if (!pixels) return;
    const widest = Math.max(
      ...[...this.body.querySelectorAll(".text")].map((each) => each.offsetWidth),
    );
    this.shift = clamped(
      this.shift + pixels,
      0,
      Math.max(0, widest + 70 - this.body.clientWidth / 2),
    );
    this.body.style.setProperty("--shift", this.shift);
  }

  draw(row) {
    const pair = this.pairs[row];
    const halves = this.sides.map((stage, side) => {
      if (pair[side] < 0) return span("half absent");
      const marks = [
        !pair[2] && ["removed", "added"][side],
        this.view.isMarked(stage, pair[side]) && "marked",
      ];
      return span(["half", marks], this.code(stage, pair[side]));
    });
    return el("div", { class: ["row", row === this.rows.cursor && "cursor"] }, halves);
  }
}

class GraphPane extends Pane {
  constructor(view, spec, stage) {
    super(view, spec, stage);
    if (!stage.graph) {
      this.bar();
      fill(this.body, empty("This function has too many blocks to draw."));
      return;
    }
    const zoom = (text, title, key) =>
      el("button", { title, "aria-label": title, onclick: () => this.press(key) }, text);
    this.bar(null, zoom("−", "Zoom out", "-"), zoom("+", "Zoom in", "+"));
    const rowsOf = ([, , start, count]) => {
      const rows = [];
      for (let row = start; rows.length < count; row++)
        if (view.data.texts[stage.texts[row]][2]) rows.push(row);
      return rows;
    };
    this.members = stage.graph.blocks.map(rowsOf);
    this.rows = new Drawing(
      stage.graph,
      (at) => this.#describe(at),
      (at) => this.moveTo(at),
    );
    this.element.classList.add("graph");
    fill(this.body, this.rows.element);
    fill(this.status, counted(this.rows.count, "block"));
  }

  #describe(at) {
    const { view, stage } = this;
    const first = view.data.texts[stage.texts[stage.graph.blocks[at][2]]][0];
    const name = at
      ? (first.match(/^\s*(\S+):/)?.[1] ?? first.match(/^\/\*(\w+)/)?.[1] ?? "")
      : "entry";
    const frames = this.members[at].map((row) => view.data.places[stage.places[row]].at(-1));
    const lines = frames
      .filter((frame) => frame?.[0] === 0)
      .map((frame) => frame[1])
      .sort((a, b) => a - b);
    const range =
      lines[0] === lines.at(-1) ? `line ${lines[0]}` : `lines ${lines[0]}-${lines.at(-1)}`;
    return [
      lines.length ? range : "no line",
      `${this.members[at].length} instr. ${name.slice(-11)}`,
    ];
  }

  goTo(id) {
    this.view.replace(this, id === "source" ? id : `graph:${id}`);
  }

  isMarked = (at) => this.members[at].some((row) => this.view.isMarked(this.stage, row));
  textAt = (at) =>
    this.members[at].map((row) => this.view.data.texts[this.stage.texts[row]][0]).join("\n");

  selectionAt(at) {
    const rows = this.members[at];
    return {
      ...this.view.selectionAt(this.stage, rows.find((row) => this.stage.places[row]) ?? rows[0]),
      rows,
      stage: this.stage,
    };
  }

  press(key) {
    if (!this.rows || !"+=-".includes(key)) return super.press(key);
    this.rows.scale(key === "-" ? 0.8 : 1.25);
    return true;
  }

  refresh() {
    this.rows?.blocks.forEach((block, at) => {
      block.classList.toggle("marked", this.isMarked(at));
      block.classList.toggle("cursor", at === this.rows.cursor);
    });
  }
}

class SourcePane extends ListPane {
  constructor(view, spec) {
    super(view, spec);
    this.element.classList.add("source");
    const { data, file, heat } = view;
    const files = data.files.map(({ path }, at) => [at, baseName(path)]);
    const heats = [
      ["", view.final.language === "sass" ? "SASS count" : "PTX count"],
      ...view.tables.map(({ tool }) => [tool, tool]),
    ];
    this.bar(
      null,
      files.length > 0 && menu("File", files, file, (at) => view.showFile(Number(at))),
      heats.length > 1 && menu("Heat", heats, heat?.tool ?? "", (tool) => view.showHeat(tool)),
    );
    this.lines = view.source;
    if (!this.lines) {
      const path = data.files[file]?.path;
      fill(
        this.body,
        empty(
          path ? `${path} is neither in the dump nor on disk.` : "This code has no source lines.",
        ),
      );
      return;
    }
    this.amounts = view.amounts(file);
    this.most = [...this.amounts.values()].reduce((a, b) => Math.max(a, b), 0);
    this.remarks = Map.groupBy(
      data.remarks.filter((each) => each.file === data.files[file].path),
      (each) => each.line,
    );
    this.list("Source", this.lines.length);
    fill(this.status, data.files[file].path);
  }

  isMarked = (row) => this.view.isChosen([this.view.file, row + 1]);
  selectionAt = (row) => ({ frame: [this.view.file, row + 1] });
  textAt = (row) => this.lines[row][0];

  follow() {
    super.follow();
    const start = this.view.data.at?.[1];
    if (this.rows?.cursor < 0 && start && this.view.file === 0)
      this.rows.reveal((this.rows.cursor = start - 1));
  }

  draw(row) {
    const { file, heat } = this.view;
    const [amount, remarks] = [this.amounts.get(row + 1), this.remarks.get(row + 1) ?? []];
    const tone = remarks.some((each) => each.fired) ? "good" : "warm";
    const names = [
      ...new Set(remarks.map((each) => `${each.fired ? "" : "missed "}${each.transform}`)),
    ].join(", ");
    const bar = amount !== undefined && {
      class: ["amount", heat && "hot"],
      title: heat ? `${heat.tool}: ${amount.toLocaleString("en")}` : counted(amount, "instruction"),
      "--share": `${Math.max(4, (100 * amount) / (this.most || 1))}%`,
    };
    return el(
      "div",
      { class: ["row", this.view.isChosen([file, row + 1]) && "marked"] },
      el(
        "span",
        {
          class: "gutter",
          "--band": this.view.hasCode([file, row + 1]) ? band(file, row + 1) : "transparent",
        },
        row + 1,
      ),
      el(
        "span",
        bar || { class: "amount" },
        bar && amount.toLocaleString("en", { notation: "compact" }),
      ),
      el("span", { class: ["flag", tone], title: names || null }, names && "●"),
      coloured(...this.lines[row]),
      names && span(["aside", tone], names),
    );
  }
}
