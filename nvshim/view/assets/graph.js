// Draws a control-flow graph that was laid out when the page was written.

class Drawing {
  static MARGIN = 44; // pixels, for the edges that go back

  constructor(graph, describe, choose) {
    Object.assign(this, { graph, zoom: 0.9, cursor: -1, count: graph.blocks.length, page: 5 });
    const [width, height] = graph.size;
    const points = [...graph.blocks, ...graph.edges.flatMap(([, , bends]) => bends)];
    const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
    const [left, top] = [Math.min(...xs) - width / 2 - Drawing.MARGIN, Math.min(...ys) - height];
    this.size = [
      Math.max(...xs) + width / 2 + Drawing.MARGIN - left,
      Math.max(...ys) + height - top,
    ];
    this.blocks = graph.blocks.map(([x, y, , , depth], at) => {
      const [title, detail] = describe(at);
      return svg(
        "g",
        {
          class: ["block", depth > 0 && "in-loop"],
          transform: `translate(${x} ${y})`,
          onclick: () => choose(at),
        },
        svg("title", {}, `${title}\n${detail}`),
        svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 5 }),
        svg("text", { y: -3 }, title.length > 18 ? `${title.slice(0, 17)}…` : title),
        svg("text", { y: 12 }, detail),
      );
    });
    const edges = graph.edges.map((edge) => this.#edge(...edge));
    this.picture = svg("svg", { viewBox: [left, top, ...this.size].join(" ") }, edges, this.blocks);
    this.element = el(
      "div",
      { class: "drawing", tabindex: 0, role: "group", "aria-label": "Control flow" },
      this.picture,
    );
    this.scale(1);
  }

  scale(factor) {
    this.zoom = clamped(this.zoom * factor, 0.1, 2);
    this.picture.setAttribute("width", this.size[0] * this.zoom);
    this.picture.setAttribute("height", this.size[1] * this.zoom);
  }

  reveal(at) {
    const [block, frame] = [this.blocks[at], this.element].map((each) =>
      each.getBoundingClientRect(),
    );
    const isOut = block.top < frame.top || block.bottom > frame.bottom;
    const isAside = block.left < frame.left || block.right > frame.right;
    const sideways = isAside ? block.left - frame.left - (frame.width - block.width) / 2 : 0;
    this.element.scrollBy(sideways, isOut ? block.top - frame.top - frame.height / 3 : 0);
  }

  // An edge that goes back leaves and enters at a side, clear of those that go forward.
  #edge(from, to, bends) {
    const [[x1, y1], [x2, y2]] = [from, to].map((at) => this.graph.blocks[at]);
    const [across, down] = this.graph.size.map((length) => length / 2);
    let path, head;
    if (to > from) {
      const points = [
        [x1, y1 + down],
        ...bends.flatMap(([x, y]) => [
          [x, y - down],
          [x, y + down],
        ]),
        [x2, y2 - down - 5],
      ];
      const curves = points.slice(1).map(([x, y], at) => {
        const middle = (points[at][1] + y) / 2;
        return `C${points[at][0]} ${middle} ${x} ${middle} ${x} ${y}`;
      });
      [path, head] = [`M${points[0].join(" ")}${curves.join("")}`, `M${x2} ${y2 - down}l-3 -6h6z`];
    } else {
      const side = (bends[0]?.[0] ?? x1) < x1 ? -1 : 1;
      const lane =
        side *
        Math.max(
          side * x1 + across + 22,
          side * x2 + across + 22,
          ...bends.map(([x]) => side * x + 8),
        );
      const [start, end] = [`${x1 + side * across} ${y1 + 8}`, `${x2 + side * across} ${y2 - 8}`];
      path = `M${start}H${lane - side * 6}Q${lane} ${y1 + 8} ${lane} ${y1 + 2}V${y2 - 2}Q${lane} ${y2 - 8} ${lane - side * 6} ${y2 - 8}L${end}`;
      head = `M${end}l${side * 6} -3v6z`;
    }
    return svg(
      "g",
      { class: ["edge", to <= from && "back"] },
      svg("path", { d: path }),
      svg("path", { d: head }),
    );
  }
}
