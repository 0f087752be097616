"use strict";

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const tooltip = (text) => shape("title", {}, text);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const powersOfTen = Array.from({ length: 24 }, (_, i) => Number(`1e${i - 12}`));
const logScale = (low, high, from, to) => (v) => from + ((to - from) * Math.log(v / low)) / Math.log(high / low);

// On a log scale, so that twice as fast and twice as slow are equally long.
function speedupBar(row, smallest, largest) {
  const x = logScale(smallest, largest, 2, 148);
  const clamped = (value) => x(Math.min(Math.max(value, smallest), largest));
  const [low, high] = (row.speedup_ci ?? [row.speedup, row.speedup]).map(clamped);
  const end = clamped(row.speedup);
  return shape(
    "svg",
    { width: 150, height: 16, role: "img", "aria-label": "speedup" },
    shape("rect", { x: Math.min(x(1), end), y: 3, width: Math.abs(end - x(1)), height: 10, fill: `var(--${row.speedup < 1 ? "bad" : "good"})` }),
    shape("path", { d: `M${x(1)} 0V16`, class: "roof" }),
    shape("path", { d: `M${low} 4V12M${low} 8H${high}M${high} 4V12`, class: "whisker" }),
  );
}

// The scale spans at least 20%, so that noise looks flat. A run without a time leaves a gap.
function historyChart(history, runs, width, height, labelled) {
  const times = history.us.filter((us) => us > 0);
  const [low, high] = times.length ? [least(times) / 1.1, most(times) * 1.1] : [1, 2];
  const left = labelled ? 64 : 4;
  const bottom = height - (labelled ? 18 : 4);
  const x = (i) => left + ((width - left - 4) * history.runs[i]) / Math.max(runs.length - 1, 1);
  const y = logScale(low, high, bottom, 4);
  const steps = history.us.map((us, i) => {
    if (us === 0) return "";
    return `${history.us[i - 1] > 0 ? "L" : "M"}${x(i).toFixed(1)} ${y(us).toFixed(1)}${history.us[i + 1] > 0 ? "" : "h0"}`;
  });
  const chart = shape("svg", { width, height, role: "img", "aria-label": "history" }, shape("path", { d: steps.join(""), class: "trace" }));
  for (const i of history.regressions) {
    const run = runs[history.runs[i]];
    const text = `${run.started} ${run.commit}: ${history.us[i] ? `${history.us[i]} µs` : "failed"}`;
    chart.append(shape("circle", { cx: x(i), cy: history.us[i] ? y(history.us[i]) : 4, r: 3, fill: "var(--bad)", class: "regression" }, tooltip(text)));
  }
  if (labelled) {
    chart.append(
      shape("text", { x: 0, y: 12 }, `${high.toPrecision(3)} µs`),
      shape("text", { x: 0, y: bottom }, `${low.toPrecision(3)} µs`),
      shape("text", { x: left, y: height - 2 }, runs[0].started.slice(0, 10)),
      shape("text", { x: width, y: height - 2, "text-anchor": "end" }, runs.at(-1).started.slice(0, 10)),
    );
  }
  return chart;
}

// Each character of the map is a cell: # mostly wrong, + partly.
function wrongElementsMap({ map }) {
  const side = 10;
  const chart = shape("svg", { width: side * map[0].length, height: side * map.length, role: "img", "aria-label": "wrong elements" });
  map.forEach((line, row) => {
    [...line].forEach((mark, column) => {
      const look = { fill: mark === "." ? "var(--line)" : "var(--bad)", opacity: mark === "+" ? 0.5 : 1 };
      chart.append(shape("rect", { x: side * column, y: side * row, width: side - 1, height: side - 1, ...look }));
    });
  });
  return chart;
}

function roofline(allRows, colourOf, labelOf) {
  const rows = allRows.filter((row) => row.tflops > 0 && row.bytes > 0);
  if (!rows.length) return allRows.some((row) => row.speedup) ? "No row has FLOPs to plot. The table gives their GB/s." : "No timed rows.";
  const [width, height, left, bottom] = [640, 246, 58, 210];
  const intensity = (row) => row.flops / row.bytes;
  const bandwidth = most(rows.map((row) => row.bytes / row.floor_us / 1e6));
  const unitOf = (row) => [row.details.unit_dtype ?? row.dims.dtype, row.details.unit].filter(Boolean).join(" ");
  const peaks = groupBy(rows.filter((row) => row.bound === "compute"), (row) => [unitOf(row)]).map((own) => ({
    label: unitOf(own[0]),
    peak: most(own.map((row) => row.flops / row.floor_us / 1e6)),
  }));
  const roof = (i, peak = most(peaks.map((one) => one.peak))) => Math.min(bandwidth * i, peak || Infinity);
  const [x0, x1] = [least(rows.map(intensity)) / 2, most(rows.map(intensity)) * 2];
  const [y0, y1] = [least(rows.map((row) => row.tflops)) / 2, 2 * most([roof(x1), ...rows.map((row) => row.tflops)])];
  const x = logScale(x0, x1, left, width - 10);
  const y = logScale(y0, y1, bottom, 4);
  const chart = shape("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "roofline" });
  const decades = (low, high) => powersOfTen.filter((v) => v >= low && v <= high);
  for (const v of decades(x0, x1)) {
    chart.append(shape("path", { d: `M${x(v)} 4V${bottom}`, class: "grid" }), shape("text", { x: x(v), y: bottom + 15, "text-anchor": "middle" }, v));
  }
  for (const v of decades(y0, y1)) {
    chart.append(shape("path", { d: `M${left} ${y(v)}H${width - 10}`, class: "grid" }), shape("text", { x: left - 6, y: y(v) + 4, "text-anchor": "end" }, v));
  }
  chart.append(
    shape("text", { x: (left + width) / 2, y: height - 4, "text-anchor": "middle" }, "FLOPs a byte"),
    shape("text", { transform: `translate(11 ${bottom / 2}) rotate(-90)`, "text-anchor": "middle" }, "TFLOP/s"),
  );
  // Roofs can lie close together, so each label has a column of its own.
  for (const [column, { label, peak }] of (peaks.length ? peaks : [{ label: "", peak: Infinity }]).entries()) {
    const ridge = Math.min(Math.max(peak / bandwidth, x0), x1);
    chart.append(
      shape("polyline", { points: [x0, ridge, x1].map((i) => `${x(i)},${y(roof(i, peak))}`).join(" "), class: "roof" }),
      shape("text", { x: width - 10 - 110 * column, y: y(roof(x1, peak)) - 3, "text-anchor": "end" }, label),
    );
  }
  for (const row of rows) {
    const text = `${labelOf(row)}: ${row.tflops.toPrecision(3)} TFLOP/s, ${row.gbps.toFixed(0)} GB/s`;
    chart.append(shape("circle", { cx: x(intensity(row)), cy: y(row.tflops), r: 4.5, fill: colourOf(row.impl), opacity: 0.85 }, tooltip(text)));
  }
  return chart;
}
