// Everything from the gateway goes in as text nodes, never as markup.
"use strict";

const EVERY_MS = 1000;
const TONES = { fresh: "good", held: "warn", waiting: "off", missing: "bad" };
const FLAGS = { 3: "is suspect", 4: "failed its checks" };
const RANKS = ["emergency", "warning", "advisory"];
const $ = (id) => document.getElementById(id);
let lastHeard = null;
let shownAlarms = "";
let actionError = "";

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function span(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([s]) => seconds >= 2 * s) || [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

const number = (value) => String(Number(value.toPrecision(6)));

function chart(points, kind) {
  if (!points || points.length < 2) return [];
  const bars = kind !== "level";
  const values = points.map((point) => point[1]);
  const low = Math.min(...values, ...(bars ? [0] : []));
  const high = Math.max(...values);
  const oldest = points[0][0] || 1;
  const gaps = points.slice(1).map((point, at) => points[at][0] - point[0]).sort((a, b) => a - b);
  const outage = 5 * gaps[gaps.length >> 1];
  const y = (value) => (high > low ? (100 * (high - value)) / (high - low) : bars ? 100 : 50);
  const steps = points.map(([age, value], at) => {
    const x = 100 * (1 - age / oldest);
    if (bars) return `M${x} ${y(0)}V${y(value)}`;
    return `${at && points[at - 1][0] - age <= outage ? "L" : "M"}${x} ${y(value)}h0`;
  });
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "path")).setAttribute("d", steps.join(""));
  const scale = make("small", "", `${number(low)} to ${number(high)}`);
  return [svg, make("div", "row", make("small", "", `last ${span(oldest)}`), scale)];
}

function channelCard([name, channel], charts) {
  const value = channel.value === null ? "–" : `${number(channel.value)} ${channel.unit || ""}`;
  const age = channel.age_s === null ? "never read" : `${span(channel.age_s)} old`;
  const flag = FLAGS[channel.flag];
  return make(
    "article", TONES[channel.quality],
    make("div", "row", make("h3", "", name), make("span", "tag", channel.quality)),
    make("div", "row", make("span", "value", value), make("small", "", age)),
    flag && make("p", "", `The last raw value, ${number(channel.raw)}, ${flag}.`),
    ...chart(Object.hasOwn(charts, name) && charts[name], channel.kind),
  );
}

function shaking(felt) {
  if (felt.pga_gal == null) return "strong shaking";
  return `peak ${Math.round(felt.pga_gal)} gal and ${felt.pgv_cm_s.toFixed(1)} cm/s, MMI ${felt.mmi}, JMA ${felt.jma_class}`;
}

function earthquakeFacts(watch) {
  const { limit_gal: limit, model_version: version, latest } = watch;
  return [
    ["Quake", version === null ? `No model: it sounds at ${limit} gal, and no sooner.` : `Model version ${version} warns of ${limit} gal.`],
    ...watch.accelerometers.map((a) => ["Quake", `${a.name}: ${a.listening ? `listening at ${a.rate_hz} Hz` : "not listening"}`]),
    ...(latest ? [["Quake", `The latest, at ${latest.detected.slice(0, 19).replace("T", " ")} UTC: ${shaking(latest)}`]] : []),
  ];
}

function explanation(alarm) {
  const readings = Object.entries(alarm.readings || {}).slice(0, 4);
  return [
    alarm.reason,
    alarm.conditions,
    alarm.shaking?.expected_gal && alarm.shaking.pga_gal < alarm.limit && "strong shaking is expected",
    alarm.shaking && shaking(alarm.shaking),
    "rise" in alarm && `risen by ${number(alarm.rise)}`,
    "total" in alarm && `${number(alarm.total)} in all`,
    alarm.probability != null && `probability ${Math.round(100 * alarm.probability)}%`,
    ...readings.map(([name, r]) => `${name} ${number(r.value)}, ${span(r.age_s)} old`),
    alarm.blind && alarm.source !== "fault" && "its sensor is silent, so it cannot clear by itself",
  ].filter(Boolean).join(" · ");
}

function alarmCard(alarm) {
  const fault = alarm.source === "fault";
  const marks = [fault ? "fault" : alarm.severity, alarm.acknowledged && "acknowledged", alarm.shelved && "shelved"];
  const button = !alarm.acknowledged && make("button", "", "Acknowledge");
  if (button) {
    button.setAttribute("aria-label", `Acknowledge ${alarm.alarm}`);
    button.onclick = () => acknowledge(alarm.alarm);
  }
  const head = make("div", "row", make("h3", "", alarm.alarm), make("span", "tag", marks.filter(Boolean).join(", ")));
  return make("article", fault ? "warn" : "bad", head, make("p", ""), button);
}

function showAlarms(raised) {
  const rank = (alarm) => (alarm.source === "fault" ? RANKS.length : RANKS.indexOf(alarm.severity));
  const alarms = [...raised].sort((a, b) => rank(a) - rank(b));
  // Cards are kept while they can be, or a tap could land between two buttons' lives.
  const shape = JSON.stringify(alarms.map((a) => [a.alarm, a.acknowledged, a.shelved]));
  if (shape !== shownAlarms) $("alarms").replaceChildren(...alarms.map(alarmCard));
  shownAlarms = shape;
  alarms.forEach((alarm, at) => ($("alarms").children[at].querySelector("p").textContent = explanation(alarm)));
}

function facts(status) {
  const { model, store, fleet, updates: { shadow } } = status;
  const warming = model.warm_up_s ? ` Warming up for another ${span(model.warm_up_s)}.` : "";
  return [
    ["Model", model.version === null ? `None: only rules${status.earthquake ? " and earthquakes" : ""} can sound.`
      : `Version ${model.version}, ${model.engine} engine: ${model.description}.${warming}`],
    ...(status.earthquake ? earthquakeFacts(status.earthquake) : []),
    ...(shadow ? [["Shadow", `Version ${shadow.version} disagreed on ${shadow.disagreed} of ${shadow.compared} readings.`]] : []),
    ...Object.entries(status.updates.files).map(([file, result]) => ["Update", `${file}: ${result}`]),
    ...(fleet ? [["Fleet", `${fleet.broker}: ${fleet.problem || "connected"}`]] : []),
    ...status.sensors.map((s) => ["Sensor", `${s.name}: ${s.problem || "connected"}; ${s.lines} lines, ${s.bad_lines} refused`]),
    ...status.outputs.map((o) => ["Output", `${o.name}: ${o.problem ? `failing (${o.problem}), ${o.waiting} waiting` : `${o.sent} sent`}`]),
    ["Store", store.problem || `${(store.bytes / 1e6).toFixed(1)} of ${Math.round(store.max_bytes / 1e6)} MB`],
    ["Clock", `${status.time.slice(0, 19).replace("T", " ")} UTC, ${status.clock_trust}`],
  ].flatMap(([term, text]) => [make("dt", "", term), make("dd", "", text)]);
}

function headline(tone, text) {
  document.querySelector("header").className = tone;
  if ($("summary").textContent !== text) $("summary").textContent = text;
  document.title = `${text} · ${$("name").textContent}`;
}

function show(status) {
  const hazards = status.alarms.filter((alarm) => alarm.source !== "fault").length;
  const faults = status.alarms.length - hazards;
  const count = (n, noun) => `${n} ${noun}${n > 1 ? "s" : ""}`;
  $("name").textContent = status.name;
  if (hazards) headline("bad", `${count(hazards, "alarm")} raised`);
  else if (status.drill) headline("warn", "Drill");
  else headline(faults ? "warn" : "good", faults ? count(faults, "fault") : "No alarms");
  const notices = [
    actionError,
    status.drill && "A drill is under way. It is not a real alarm.",
    status.clock === "readings" && "This is a simulation. It drives no output.",
    ...Object.entries(status.shelved).map(([name, left]) => `${name} is shelved for another ${span(left)}.`),
  ];
  $("notices").replaceChildren(...notices.filter(Boolean).map((text) => make("p", "notice warn", text)));
  showAlarms(status.alarms);
  $("channels").replaceChildren(...Object.entries(status.channels).map((c) => channelCard(c, status.charts)));
  $("facts").replaceChildren(...facts(status));
}

async function refresh() {
  try {
    const answer = await fetch("status.json", { signal: AbortSignal.timeout(4000) });
    show(await answer.json());
    lastHeard = performance.now();
    document.body.className = "";
  } catch {
    document.body.className = "stale";
    const since = lastHeard === null ? "" : ` for ${span((performance.now() - lastHeard) / 1000)}`;
    headline("off", `No contact${since}`);
  }
}

function askToken(name, refusal) {
  $("refusal").textContent = refusal;
  $("ask").returnValue = $("token").value = "";
  $("ask").onclose = () => {
    if ($("ask").returnValue !== "send") return;
    localStorage.token = $("token").value.trim();
    acknowledge(name);
  };
  $("ask").showModal();
}

async function acknowledge(name) {
  if (!localStorage.token) return askToken(name, "");
  try {
    const answer = await fetch("ack", {
      method: "POST",
      headers: { Authorization: `Bearer ${localStorage.token.replace(/[^ -~]/g, "")}` },
      body: JSON.stringify({ alarm: name }),
    });
    const { error } = await answer.json();
    if (answer.status === 401) return askToken(name, error);
    actionError = error || "";
  } catch {
    actionError = `${name} was not acknowledged: the gateway did not answer.`;
  }
  refresh();
}

const linked = new URLSearchParams(location.hash.slice(1)).get("token");
if (linked) {
  localStorage.token = linked;
  history.replaceState(null, "", location.pathname);
}
(async function loop() {
  await refresh();
  setTimeout(loop, EVERY_MS);
})();
