// Names come from users' files, so they reach the page only as text nodes.
const byId = (id) => document.getElementById(id);
const { runs, scores, leaderboards, models, rows } = JSON.parse(byId("data").textContent);
const [mostTiles, mostPlots] = [16, 6];
const kernels = distinct(rows.map((row) => row.kernel));
const cards = distinct(rows.map((row) => row.card.name));
const smallestSpeedup = least([0.55, ...rows.map((row) => row.speedup ?? 1)]) / 1.1;
const largestSpeedup = 1.1 * most([2, ...rows.map((row) => row.speedup ?? 0)]);

const sides = distinct([...rows.map((row) => row.impl), ...rows.map((row) => row.baseline)]);
// The hues leave out red, which means a failure. Lightness tells apart those whose hues are close.
const hues = [215, 35, 145, 300, 185, 75, 260];
function colourOf(impl) {
  const place = sides.indexOf(impl);
  return `hsl(${hues[place % hues.length]} 70% ${[50, 32, 72][Math.floor(place / hues.length) % 3]}%)`;
}
const labelOf = (row) => `${row.kernel} ${row.shape} ${row.impl}`;
const variantOf = (row) => [row.baseline, row.timer, row.cache, ...(cards.length > 1 ? [row.card.name] : [])].join(", ");
const baselineOf = (row) => (row.best_baseline ? `best: ${row.best_baseline}` : row.baseline);
const rateOf = (row) => (!row.floor_us ? "" : row.bound === "compute" ? `${short(row.tflops)} TFLOP/s` : `${short(row.gbps)} GB/s`);
const time = (us) => us.toFixed(us < 100 ? 2 : us < 10000 ? 1 : 0);

const meanOf = (own) => Math.exp(own.reduce((sum, row) => sum + Math.log(row.speedup), 0) / own.length);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// The lower the rank, the nearer the top. Ranks under 3 are problems.
function stateOf(row) {
  if (row.verdict === "missing") return { rank: 0, text: "missing", tone: "bad" };
  if (row.absent) return { rank: 2, text: "not in the latest run", tone: "warn" };
  if (row.details.dropped_speedup && row.verdict !== "failed") return { rank: 5, text: "dropped", tone: "muted" };
  if (row.status === "unsupported" && row.verdict !== "failed") return { rank: 3, text: row.status, tone: "muted" };
  if (row.status !== "ok") return { rank: 0, text: row.status, tone: "bad" };
  if (row.fails) return { rank: 1, text: "slower", tone: "bad" };
  if (row.verdict === "faster") return { rank: 4, text: "faster", tone: "good" };
  if (row.verdict === "accepted" || row.suspect) return { rank: 4, text: row.verdict === "accepted" ? "accepted" : "took longer", tone: "warn" };
  return { rank: 4, text: row.warnings.length ? "ok, with warnings" : "ok", tone: row.warnings.length ? "warn" : "muted" };
}

function detailsOf(row) {
  const pairs = (object) => Object.entries(object).map(([name, value]) => `${name}=${value}`).join(", ");
  const cell = element("td", "prose", element("code", "", row.repro), historyChart(row.history, runs, 900, 150, true));
  cell.colSpan = 11;
  for (const text of [row.note, ...row.warnings]) cell.append(element("p", "warn", text));
  for (const text of row.findings ?? []) cell.append(element("p", "", text));
  if (row.shrunk_repro) cell.append(element("p", "", "A smaller shape that still fails:"), element("code", "", row.shrunk_repro));
  for (const fields of [row.dims, row.error ?? {}, row.card, row.details, ...(row.launches ?? [])]) cell.append(element("p", "muted", pairs(fields)));
  return element("tr", "details", cell);
}

// A traceback or a compiler's output folds behind its first and last lines.
function messageOf(text) {
  const lines = text.trim().split("\n");
  if (lines.length < 3) return text;
  return element("details", "", element("summary", "", `${lines[0]} … ${lines.at(-1)}`), element("pre", "", text));
}

function measurementCells(row) {
  if (!row.speedup) {
    const message = element("td", "prose", messageOf(row.message ?? "checked, not timed"));
    message.colSpan = 7;
    if (row.wrong_elements) message.append(wrongElementsMap(row.wrong_elements));
    return [message];
  }
  const interval = row.speedup_ci?.map((value) => value.toFixed(2)).join("–") ?? "";
  return [
    element("td", "number", time(row.kernel_us)),
    element("td", "number", time(row.baseline_us)),
    element("td", "", element("b", "", `${row.speedup.toFixed(2)}× `), element("small", "", interval)),
    element("td", "wide", speedupBar(row, smallestSpeedup, largestSpeedup)),
    element("td", "number", rateOf(row)),
    element("td", "number", row.error?.rel_l2.toExponential(1) ?? ""),
    element("td", "number", row.floor_us ? `${((100 * row.floor_us) / row.kernel_us).toFixed(0)}%` : ""),
  ];
}

function lineOf(row) {
  const opener = element("button", "", labelOf(row));
  const line = element(
    "tr", "row", element("td", "name", opener), element("td", "name muted", variantOf({ ...row, baseline: baselineOf(row) })), element("td", row.state.tone, row.state.text),
    ...measurementCells(row), element("td", "", historyChart(row.history, runs, 100, 22, false)),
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
  const status = runs.at(-1).exit_status;
  if (status !== undefined) tiles.unshift(tile(status ? "failed" : "passed", `the nightly gate, exit ${status}`, status ? "bad" : "good"));
  for (const { baselines, timer, cache, shapes, weighted_speedup: weighted, share, model_speedup: whole } of models) {
    tiles.push(tile(`${weighted.toFixed(2)}×`, `over ${[...baselines, timer, cache].join(", ")}; ${shapes} shape(s), weighted by the model's calls`));
    if (whole) tiles.push(tile(`${whole.toFixed(2)}×`, `the whole model, which spends ${(100 * share).toFixed(0)}% of its time in them`));
  }
  for (const { impl, problems, solutions, right, faster, kernelbench } of scores) {
    const counted = (found) => (impl ? `${impl}: ${found} of ${problems} problems` : `${found} of ${solutions} solutions of ${problems} problem(s)`);
    const share = (found, what) => tile(`${((100 * found) / solutions).toFixed(0)}%`, `${counted(found)} ${what}`);
    tiles.push(share(right, "right"), share(faster, "right and faster"));
    if (kernelbench !== undefined) tiles.push(share(kernelbench, "right by KernelBench's own rule"));
  }
  const timed = shown.filter((row) => row.speedup && !row.absent);
  const scope = (row) => (row.from_problem && scores.length ? "problems" : row.kernel);
  const sourceOf = (row) => [scope(row), row.impl.split("+")[0], row.baseline, row.timer, row.cache, row.card.name];
  for (const source of groupBy(timed, sourceOf).slice(0, mostTiles)) {
    // A --define sweep gets one tile: its best variant, of those that ran the most rows.
    const variants = groupBy(source, (row) => [row.impl]).sort((a, b) => b.length - a.length || meanOf(b) - meanOf(a));
    const own = variants[0];
    const caption = [`${scope(own[0])} ${own[0].impl} over ${variantOf(own[0])}`];
    if (own.length > 1) caption.push(`geometric mean of ${own.length}`);
    if (variants.length > 1) caption.push(`best of ${variants.length} variants`);
    tiles.push(tile(`${meanOf(own).toFixed(2)}×`, caption.join("; ")));
    tiles.at(-1).style.borderColor = colourOf(own[0].impl);
  }
  return tiles;
}

function legendOf(lines) {
  return lines.map(({ label, colour }) => {
    const dot = element("i", "");
    dot.style.background = colour;
    return element("span", "", dot, label);
  });
}

function leaderboardsOf(shown) {
  const shownKernels = new Set(shown.map((row) => row.kernel));
  return leaderboards.filter(({ kernel }) => shownKernels.has(kernel)).slice(0, mostPlots).map(({ title, candidates }) => {
    const lines = candidates.slice(0, mostTiles).map((one) => {
      const cells = [one.rank, one.impl, `${one.speedup.toFixed(2)}×`, speedupBar(one, smallestSpeedup, largestSpeedup)];
      return element("tr", "", ...cells.map((part) => element("td", "", part)), element("td", one.rank === 1 ? "good" : "warn", one.marks));
    });
    return element("section", "leaderboard", element("h2", "", title), element("table", "", ...lines));
  });
}

// Where a traced model spends its time, with the best row of each shape.
function sharesOf(shown) {
  const traced = shown.filter((row) => row.share && row.speedup && !row.pass).sort((a, b) => b.share - a.share || b.speedup - a.speedup);
  const lines = groupBy(traced, (row) => [row.kernel, row.shape]).slice(0, mostTiles).map(([row]) => {
    const bar = element("div", "share");
    bar.style.width = `${(240 * row.share) / traced[0].share}px`;
    const name = row.from_problem ? row.kernel : `${row.kernel} ${row.shape}`;
    const cells = [name, `${row.calls} call(s)`, `${(100 * row.share).toFixed(1)}%`, bar, `${row.speedup.toFixed(2)}× by ${row.impl}`];
    return element("tr", "", ...cells.map((part) => element("td", "", part)));
  });
  return lines.length ? [element("section", "shares", element("h2", "", "Share of the model's time"), element("table", "", ...lines))] : [];
}

function plotsOf(shown) {
  const section = (title, remark, ...parts) => element("section", "plot", element("h2", "", `${title} `, element("small", "", remark)), ...parts);
  const sweeps = findSweeps(shown.filter((row) => row.speedup));
  const grids = findMacroGrids(shown);
  const plots = [
    ...sweeps.slice(0, mostPlots).map((sweep) => {
      const { lines, charts } = sweepCharts(sweep, colourOf);
      return section(sweep.title, sweep.fixed.join(", "), element("div", "charts", ...charts), element("p", "legend", ...legendOf(lines)));
    }),
    ...grids.slice(0, mostPlots).map((own) => section(`${own[0].kernel} ${own[0].shape} ${own[0].impl.split("+")[0]}`, variantOf(own[0]), heatMap(own))),
  ];
  const hidden = sweeps.length + grids.length - plots.length;
  return hidden ? [...plots, element("p", "muted", `${hidden} more plots: filter the rows to see them.`)] : plots;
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
  const impls = distinct(shown.filter((row) => row.tflops > 0).map((row) => row.impl));
  byId("roofline-legend").replaceChildren(...legendOf(impls.map((impl) => ({ label: impl, colour: colourOf(impl) }))));
  byId("plots").replaceChildren(...leaderboardsOf(shown), ...sharesOf(shown), ...plotsOf(shown.filter((row) => !row.absent)));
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
