// Shows the overview or a kernel, as the fragment says, and hands them the keys.

async function start() {
  const index = await unpacked("index");
  const tables = await unpacked(index.tables);
  const overview = new Overview(index.units, (entry) => go(entry.id));
  const search = byId("search");
  let screen, latest;

  function go(kernel) {
    state.set({ kernel, line: "", file: "" }, true);
    show();
  }

  async function show() {
    const request = (latest = {});
    const entry = overview.entries.find((each) => each.id === state.get("kernel"));
    const next = entry ? await KernelView.of(entry, index, tables) : overview;
    if (request !== latest) return;
    screen = next;
    document.documentElement.dataset.theme = state.get("theme");
    [byId("overview").hidden, byId("kernel").hidden] = [Boolean(entry), !entry];
    search.value = entry ? "" : state.get("search");
    search.placeholder = search.ariaLabel = entry ? "Find in the pane  /" : "Search kernels  /";
    screen.show();
    if (window === top || document.hasFocus()) screen.focus(); // a notebook keeps its own
  }

  function toggleTheme() {
    const isDark =
      (state.get("theme") || (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) ===
      "dark";
    state.set({ theme: (document.documentElement.dataset.theme = isDark ? "light" : "dark") });
  }

  function neighbour(step) {
    const ids = nodes(overview.shown.map((each) => each.id));
    const id = ids[ids.indexOf(state.get("kernel")) + step];
    if (id) go(id);
  }

  const commands = {
    "/": () => search.select(),
    "?": () => byId("keys").showModal(),
    t: toggleTheme,
    ",": () => neighbour(-1),
    ".": () => neighbour(1),
    Escape: () => screen !== overview && go(""),
  };

  function press({ key, target, shiftKey }) {
    if (target === search) {
      if (key === "Enter") screen.confirm(search.value, shiftKey ? -1 : 1);
      else if (key === "Escape" || key === "ArrowDown") screen.focus();
      else return false;
    } else if (target.matches("select") || (target.matches("button") && key === "Enter"))
      return false;
    else if (key in commands) commands[key]();
    else return !(target.closest("#sheet") && key.length > 1) && screen.press(key);
    return true;
  }

  addEventListener("keydown", (event) => {
    const isOthers = event.ctrlKey || event.metaKey || byId("keys").open || !screen;
    const isAlt = event.altKey && event.key.length > 1; // some keyboards need Alt for [ and ]
    if (!isOthers && !isAlt && press(event)) event.preventDefault();
  });
  addEventListener("popstate", () => {
    state.values = new URLSearchParams(location.hash.slice(1));
    show();
  });
  search.oninput = () => (search.ariaInvalid = !screen.search(search.value));
  byId("home").onclick = commands.Escape;
  byId("theme").onclick = toggleTheme;
  byId("help").onclick = commands["?"];
  byId("grip").onpointerdown = (event) => byId("grip").setPointerCapture(event.pointerId);
  byId("grip").onpointermove = (event) =>
    event.buttons && (byId("details").style.height = `${innerHeight - event.clientY}px`);

  if (overview.entries.length === 1 && !state.get("kernel"))
    state.set({ kernel: overview.entries[0].id });
  await show();
}

start();
