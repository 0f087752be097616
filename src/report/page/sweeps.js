// Plots of a sweep over a dimension, and heat maps of one over two macros.

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

const distinct = (values) => [...new Set(values)];
const short = (value) => `${Number(value.toPrecision(3))}`;
const assignments = (pairs) => pairs.map(([name, value]) => `${name}=${value}`);

// The sizes that `name` is swept together with, as M, N and K are over squares.
function dimsInStep(rows, name) {
  const [first] = rows;
  const isInStep = (dim) => rows.every((row) => row.dims[dim] * first.dims[name] === row.dims[name] * first.dims[dim]);
  return Object.keys(first.dims).filter((dim) => dim === name || (typeof first.dims[dim] === "number" && first.dims[dim] > 0 && isInStep(dim)));
}

// Sets of timed rows whose shapes differ only along one dimension, over three values or more.
function findSweeps(rows) {
  const sweeps = [];
  for (const family of groupBy(rows, (row) => [row.card.name, row.kernel, row.pass, row.timer, row.cache])) {
    const numeric = Object.keys(family[0].dims).filter((name) => family.every((row) => typeof row.dims[name] === "number"));
    for (const name of numeric) {
      const varied = dimsInStep(family, name);
      if (varied[0] !== name) continue;
      const others = (row) => Object.entries(row.dims).filter(([dim]) => !varied.includes(dim));
      for (const own of groupBy(family, others)) {
        if (distinct(own.map((row) => row.dims[name])).length < 3) continue;
        const fixed = assignments(others(own[0]).filter(([dim]) => !own[0].default_dims?.includes(dim)));
        own.sort((a, b) => a.dims[name] - b.dims[name]);
        sweeps.push({ name, rows: own, title: `${own[0].kernel} over ${varied.join(", ")}`, fixed: [...fixed, ...(own[0].pass ? [own[0].pass] : []), own[0].timer, own[0].cache] });
      }
    }
  }
  return sweeps;
}

// Logarithmic where the values span a factor of eight, and otherwise linear from `start`.
function axis(values, from, to, start = least(values)) {
  const [low, high] = [least(values), most(values)];
  if (low > 0 && high >= 8 * low) {
    const steps = high > 300 * low ? [1] : [1, 2, 5];
    const ticks = powersOfTen.flatMap((power) => steps.map((step) => step * power)).filter((v) => v >= low / 1.1 && v <= high * 1.1);
    return { place: logScale(low / 1.1, high * 1.1, from, to), ticks, isLog: true };
  }
  const end = high + (high - start || 1) * 0.05;
  const step = powersOfTen.flatMap((power) => [power, 2 * power, 5 * power]).find((size) => size >= (end - start) / 6);
  const ticks = Array.from({ length: 8 }, (_, i) => (Math.ceil(start / step) + i) * step).filter((v) => v <= end);
  return { place: (v) => from + ((to - from) * (v - start)) / (end - start), ticks, isLog: false };
}

// Each line is {label, colour, dashes, points: [[x, y]]}.
function lineChart(title, across, lines) {
  const [width, height, left, top, bottom] = [420, 250, 52, 24, 214];
  const points = lines.flatMap((line) => line.points);
  const xs = distinct(points.map(([x]) => x)).sort((a, b) => a - b);
  const x = axis(xs, left, width - 16);
  const y = axis(points.map(([, value]) => value), bottom, top, 0);
  const chart = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title, "data-log": `${x.isLog ? "x" : ""}${y.isLog ? "y" : ""}` });
  chart.append(shape("text", { x: 0, y: 12, class: "heading" }, title), shape("text", { x: (left + width) / 2, y: height - 4, "text-anchor": "middle" }, across));
  for (const v of y.ticks) {
    chart.append(shape("path", { d: `M${left} ${y.place(v)}H${width - 16}`, class: "grid" }), shape("text", { x: left - 6, y: y.place(v) + 4, "text-anchor": "end" }, short(v)));
  }
  let labelled = -Infinity;
  for (const v of xs) {
    if (x.place(v) - labelled < 40) continue;
    labelled = x.place(v);
    chart.append(shape("path", { d: `M${labelled} ${top}V${bottom}`, class: "grid" }), shape("text", { x: labelled, y: bottom + 15, "text-anchor": "middle" }, v));
  }
  for (const { label, colour, dashes, points: own } of lines) {
    chart.append(shape("polyline", { points: own.map(([a, b]) => `${x.place(a)},${y.place(b)}`).join(" "), class: "line", stroke: colour, "stroke-dasharray": dashes }));
    for (const [a, b] of dashes ? [] : own) {
      chart.append(shape("circle", { cx: x.place(a), cy: y.place(b), r: 3, fill: colour }, tooltip(`${label}, ${across}=${a}: ${short(b)}`)));
    }
  }
  return chart;
}

// Returns the lines of time, for a legend, and the three charts.
function sweepCharts({ name, rows }, colourOf) {
  const line = (label, colour, own, valueOf, dashes = "") => ({
    label, colour, dashes,
    points: groupBy(own, (row) => row.dims[name]).map(([row]) => [row.dims[name], valueOf(row)]).filter(([, value]) => Number.isFinite(value)),
  });
  const impls = distinct(rows.map((row) => row.impl));
  const sides = (valueOf) => [
    ...groupBy(rows, (row) => row.impl).map((own) => line(own[0].impl, colourOf(own[0].impl), own, (row) => valueOf(row, row.kernel_us))),
    ...groupBy(rows.filter((row) => !impls.includes(row.baseline)), (row) => row.baseline).map((own) =>
      line(own[0].baseline, colourOf(own[0].baseline), own, (row) => valueOf(row, row.baseline_us))),
    line("floor", "var(--muted)", rows, (row) => valueOf(row, row.floor_us), "5 4"),
  ].filter(({ points }) => points.length);
  const inFlops = rows.some((row) => row.bound === "compute");
  const times = sides((row, us) => us);
  const rates = sides((row, us) => (inFlops ? row.flops / us / 1e6 : row.bytes / us / 1e3));
  const speedups = groupBy(rows, (row) => [row.impl, row.baseline]).map((own) =>
    line(`${own[0].impl} over ${own[0].baseline}`, colourOf(own[0].impl), own, (row) => row.speedup));
  const charts = [
    lineChart("Time, µs", name, times),
    ...(rows.some((row) => row.floor_us) ? [lineChart(inFlops ? "TFLOP/s" : "GB/s", name, rates)] : []),
    lineChart(`Speedup over ${distinct(rows.map((row) => row.baseline)).join(", ")}`, name, [...speedups, line("even", "var(--muted)", rows, () => 1, "2 3")]),
  ];
  return { lines: times, charts };
}

// A variant is named as in mine+TILE=64+STAGES=2.
const macrosOf = (row) => Object.fromEntries([...row.impl.matchAll(/\+(\w+)=([^+]*)/g)].map((match) => match.slice(1)));

function findMacroGrids(rows) {
  const variants = rows.filter((row) => Object.keys(macrosOf(row)).length === 2);
  return groupBy(variants, (row) => [row.card.name, row.kernel, row.shape, row.impl.split("+")[0], Object.keys(macrosOf(row)), row.baseline, row.timer, row.cache]);
}

// Times, coloured by how near each is to the best.
function heatMap(rows) {
  const [down, across] = Object.keys(macrosOf(rows[0]));
  const [downs, acrosses] = [down, across].map((macro) =>
    distinct(rows.map((row) => macrosOf(row)[macro])).sort((a, b) => a.localeCompare(b, "en", { numeric: true })));
  const [left, top, cellWidth, cellHeight] = [120, 36, 76, 28];
  const best = least(rows.filter((row) => row.kernel_us).map((row) => row.kernel_us));
  const chart = shape("svg", { width: left + cellWidth * acrosses.length, height: top + cellHeight * downs.length, role: "img", "aria-label": "heat map" });
  chart.append(shape("text", { x: left, y: 12 }, `${across}; times in µs`));
  acrosses.forEach((value, i) => chart.append(shape("text", { x: left + cellWidth * (i + 0.5), y: top - 6, "text-anchor": "middle" }, value)));
  downs.forEach((value, i) => chart.append(shape("text", { x: left - 8, y: top + cellHeight * (i + 0.65), "text-anchor": "end" }, `${down}=${value}`)));
  for (const row of rows) {
    const x = left + cellWidth * acrosses.indexOf(macrosOf(row)[across]);
    const y = top + cellHeight * downs.indexOf(macrosOf(row)[down]);
    const fill = row.kernel_us ? `color-mix(in srgb, var(--good) ${(60 * (best / row.kernel_us) ** 2).toFixed(0)}%, var(--page))` : "var(--page)";
    chart.append(
      shape("rect", { x, y, width: cellWidth - 2, height: cellHeight - 2, rx: 3, fill }, tooltip(`${row.impl}: ${row.message ?? `${row.speedup?.toFixed(2)}×`}`)),
      shape("text", { x: x + cellWidth / 2, y: y + 17, "text-anchor": "middle", class: row.kernel_us === best ? "cell best" : "cell" }, row.kernel_us ? short(row.kernel_us) : row.state.text),
    );
  }
  return chart;
}
