// Names come from users' files, so they reach the page only as text nodes.
const byId = (id) => document.getElementById(id);
const { runs, rows } = JSON.parse(byId("data").textContent);
const distinct = (values) => [...new Set(values)];
const kernels = distinct(rows.map((row) => row.kernel));
const cards = distinct(rows.map((row) => row.card.name));
const largestSpeedup = 1.1 * most([2, ...rows.map((row) => row.speedup ?? 0)]);

const colourOf = (kernel) => `hsl(${(215 + 137.5 * kernels.indexOf(kernel)) % 360} 65% 52%)`;
const labelOf = (row) => `${row.kernel} ${row.shape} ${row.impl}`;
const time = (us) => us.toFixed(us < 100 ? 2 : us < 10000 ? 1 : 0);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// The lower the rank, the nearer the top. Ranks under 3 are problems.
function stateOf(row) {
  if (row.absent) return { rank: 2, text: "not in the latest run", tone: "warn" };
  if (row.status === "unsupported" && row.verdict !== "failed") return { rank: 3, text: row.status, tone: "muted" };
  if (row.status !== "ok") return { rank: 0, text: row.status, tone: "bad" };
  if (row.verdict === "slower") return { rank: 1, text: "slower", tone: "bad" };
  if (row.verdict === "faster") return { rank: 4, text: "faster", tone: "good" };
  return { rank: 4, text: row.warnings.length ? "ok, with warnings" : "ok", tone: row.warnings.length ? "warn" : "muted" };
}

function detailsOf(row) {
  const pairs = (object) => Object.entries(object).map(([name, value]) => `${name}=${value}`).join(", ");
  const cell = element("td", "prose", element("code", "", row.repro), historyChart(row.history, runs, 900, 150, true));
  cell.colSpan = 9;
  for (const text of [row.note, ...row.warnings]) cell.append(element("p", "warn", text));
  for (const fields of [row.dims, row.error ?? {}, row.card, row.details]) cell.append(element("p", "muted", pairs(fields)));
  return element("tr", "details", cell);
}

function measurementCells(row) {
  if (!row.speedup) {
    const message = element("td", "prose", row.message ?? "checked, not timed");
    message.colSpan = 5;
    return [message];
  }
  const interval = row.speedup_ci?.map((value) => value.toFixed(2)).join("–") ?? "";
  return [
    element("td", "number", time(row.kernel_us)),
    element("td", "number", time(row.baseline_us)),
    element("td", "", element("b", "", `${row.speedup.toFixed(2)}× `), element("small", "", interval)),
    element("td", "", speedupBar(row, largestSpeedup)),
    element("td", "number", `${((100 * row.floor_us) / row.kernel_us).toFixed(0)}%`),
  ];
}

function lineOf(row) {
  const opener = element("button", "", labelOf(row));
  const variant = [row.baseline, row.timer, row.cache, ...(cards.length > 1 ? [row.card.name] : [])].join(", ");
  const line = element(
    "tr", "row", element("td", "", opener), element("td", "muted", variant), element("td", row.state.tone, row.state.text),
    ...measurementCells(row), element("td", "", historyChart(row.history, runs, 150, 22, false)),
  );
  opener.title = "Show its history, and the command that reproduces it";
  opener.onclick = () => (line.nextSibling?.className === "details" ? line.nextSibling.remove() : line.after(detailsOf(row)));
  return line;
}

function tilesOf(shown) {
  const tile = (figure, caption, tone = "") => element("div", "tile", element("b", tone, figure), element("small", "", caption));
  const count = (rank, caption) => {
    const found = shown.filter((row) => row.state.rank === rank).length;
    return tile(found, caption, found ? "bad" : "good");
  };
  const tiles = [count(0, "rows failing"), count(1, "rows slower than before")];
  for (const kernel of kernels) {
    const logs = shown.filter((row) => row.kernel === kernel && row.speedup && !row.absent).map((row) => Math.log(row.speedup));
    if (!logs.length) continue;
    tiles.push(tile(`${Math.exp(logs.reduce((a, b) => a + b) / logs.length).toFixed(2)}×`, `${kernel}, geometric mean`));
    tiles.at(-1).style.borderColor = colourOf(kernel);
  }
  return tiles;
}

function render() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const shown = rows.filter(
    (row) =>
      words.every((word) => row.searchable.includes(word)) &&
      ["", row.kernel].includes(byId("kernel").value) &&
      ["", row.card.name].includes(byId("card").value) &&
      (!byId("problems").checked || row.state.rank < 3),
  );
  byId("rows").replaceChildren();
  for (const row of shown) byId("rows").append((row.line ??= lineOf(row)));
  byId("tiles").replaceChildren(...tilesOf(shown));
  byId("roofline").replaceChildren(roofline(shown, colourOf, labelOf));
  byId("count").textContent = `${shown.length} of ${rows.length} rows`;
}

for (const row of rows) {
  row.state = stateOf(row);
  row.searchable = [labelOf(row), row.baseline, row.timer, row.cache, row.state.text].join(" ").toLowerCase();
}
rows.sort((a, b) => a.state.rank - b.state.rank);
for (const name of kernels) byId("kernel").append(new Option(name, name));
for (const name of cards) byId("card").append(new Option(name, name));
byId("subtitle").textContent = `${cards.join(", ")} · ${runs.length} run(s), the latest at ${runs.at(-1).started}`;
byId("filters").oninput = render;
byId("filters").onsubmit = (event) => event.preventDefault();
byId("theme").onclick = () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};
render();
