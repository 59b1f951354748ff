// The playground's controls: they change the points or the settings, and the run is drawn again.

const MOST_STEPS = 1000;
const MOST_NEWTON_STEPS = 30; // it has long arrived by then, if there is anywhere to arrive
const OPENING_STEPS = 10; // a preset opens with some path to look at
const RUNAWAY = 1e6; // a parameter beyond this ends the run, before it can overflow
const ARRIVED = 1e-6; // how near the least loss counts as there
const REACH = 0.45; // how near a press must be to take hold of a point, in raw units
const PAUSE = 40; // milliseconds between steps of Play

const form = document.querySelector("#controls");
const controls = form.elements;
const part = (name) => form.querySelector(`.${name}`);

let points = [];
let held = null; // the point that is being dragged
let timer = null;
let run = null; // null until there are points of both classes
let steps = 0;

// The sliders are logarithmic.
const slid = (name) => Number((10 ** controls[name].value).toPrecision(2));
const stepLimit = () => (controls.optimizer.value === "newton" ? MOST_NEWTON_STEPS : MOST_STEPS);

function newRun() {
  const rows = points.map(({ at }) => at);
  const y = points.map(({ label }) => label);
  if (new Set(y).size < 2) return null;
  const { X, maps } = normalise(rows, controls.normalisation.value);
  const strengthOf = (penalty) => (controls.penalty.value === penalty ? slid("strength") : 0);
  const problem = { X, y, l2: strengthOf("ridge"), l1: strengthOf("lasso") };
  const apart = separated(rows, y);
  const start = [0, 0, 0];
  const options = { rate: slid("rate"), orders: shuffles(y.length) };
  return {
    problem,
    maps,
    apart,
    best: apart && controls.penalty.value === "none" ? null : optimum(problem),
    iterates: optimizers[controls.optimizer.value](problem, start, options),
    path: [start],
    losses: [loss(problem, start)],
    ranAway: false,
  };
}

function advance() {
  while (run.path.length <= Math.min(steps, stepLimit()) && !run.ranAway) {
    const w = run.iterates.next().value;
    run.ranAway = !w.every((wj) => Math.abs(wj) < RUNAWAY);
    if (run.ranAway) return;
    run.path.push(w);
    run.losses.push(loss(run.problem, w));
  }
}

const finished = () => !run || run.ranAway || steps >= stepLimit();

function verdict() {
  if (!run) return "Add at least one point of each class.";
  if (!run.best) {
    return (
      "The classes are separated: some line has no point on its wrong side. Steepening the " +
      "probabilities across it always lowers the loss, so there are no best weights, and they " +
      "run off. Add a penalty, or drag a point among the other class."
    );
  }
  const now = run.losses.at(-1);
  if (run.ranAway || now > run.losses[0] + ARRIVED) {
    return "The loss is higher than at the start: the steps overshoot. Lower the rate.";
  }
  const why = run.apart ? "The classes are separated, but the penalty holds the weights back. " : "";
  const least = loss(run.problem, run.best);
  const where = now - least < ARRIVED ? "The run has reached it." : "The run is not there yet.";
  return `${why}The least f is ${least.toFixed(4)}, at the cross. ${where}`;
}

function readout() {
  const w = run.path.at(-1);
  const { X, y } = run.problem;
  const right = X.filter((x, i) => Number(dot(x, w) >= 0) === y[i]).length;
  const f = run.losses.at(-1);
  return [
    `step ${run.path.length - 1}`,
    `f = ${f < 1e-3 ? f.toExponential(1) : f.toFixed(4)}`,
    ...w.map((wj, j) => `${NAMES[j]} = ${wj ? wj.toFixed(3) : 0}`),
    `${right} of ${y.length} right`,
  ].map((text) => text.replaceAll("-", "−"));
}

function drawRun() {
  const { problem, path, best } = run;
  const length = (w) => Math.hypot(w[0], w[1]);
  const pair = controls.axes.value.split(",").map(Number);
  part("surface").innerHTML = drawSurface(problem, path, best, pair);
  part("losses").innerHTML = drawCurve("f", "mean loss f", run.losses, best && loss(problem, best));
  part("lengths").innerHTML = drawCurve("w", "length of w", path.map(length), best && length(best));
  part("readout").innerHTML = readout().map((text) => `<span>${text}</span>`).join(" ");
}

function show() {
  if (run) {
    advance();
    drawRun();
  } else {
    for (const name of ["surface", "losses", "lengths", "readout"]) part(name).replaceChildren();
  }
  part("data").innerHTML = drawData(points, run ? inRawUnits(run.path.at(-1), run.maps) : [0, 0, 0]);
  // A screen reader speaks this line whenever it is set.
  if (part("verdict").textContent !== verdict()) part("verdict").textContent = verdict();
  part("verdict").classList.toggle("no-optimum", run?.best === null);
  controls.play.disabled = controls.step.disabled = finished();
  if (finished()) pause();
}

// Any change repeats the run from zero for as many steps, so that its effect shows at once.
function restart() {
  const lasso = controls.penalty.value === "lasso";
  if (lasso) controls.optimizer.value = "descent";
  for (const option of controls.optimizer.options) option.disabled = lasso && option.value !== "descent";
  controls.rate.disabled = controls.optimizer.value === "newton";
  controls.strength.disabled = controls.penalty.value === "none";
  for (const name of ["rate", "strength"]) {
    part(name).textContent = controls[name].disabled ? "(not used)" : `= ${slid(name)}`;
    controls[name].setAttribute("aria-valuetext", slid(name));
  }
  steps = Math.min(steps, stepLimit());
  run = newRun();
  show();
}

function step() {
  steps += 1;
  show();
}

function play() {
  timer = setInterval(step, PAUSE);
  controls.play.textContent = "Pause";
}

function pause() {
  clearInterval(timer);
  timer = null;
  controls.play.textContent = "Play";
}

function load(name) {
  pause();
  form.reset();
  const settings = { preset: name, ...PRESETS[name].settings };
  for (const [control, value] of Object.entries(settings)) controls[control].value = value;
  points = structuredClone(PRESETS[name].points);
  steps = OPENING_STEPS;
  restart();
}

function placeOf(event) {
  const toPanel = part("data").getScreenCTM().inverse();
  return DATA_FRAME.numbers(new DOMPoint(event.clientX, event.clientY).matrixTransform(toPanel));
}

part("data").addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  const at = placeOf(event);
  const distance = (point) => Math.hypot(...moved(point.at, -1, at));
  const [nearest] = points.filter((p) => distance(p) < REACH).sort((p, q) => distance(p) - distance(q));
  if (controls.tool.value === "remove") {
    points = points.filter((point) => point !== nearest);
  } else if (nearest) {
    held = nearest;
  } else if (at.every((x) => EXTENT[0] <= x && x <= EXTENT[1])) {
    held = { at: snapped(at), label: Number(controls.tool.value) };
    points.push(held);
  }
  part("data").setPointerCapture(event.pointerId);
  restart();
});
part("data").addEventListener("pointermove", (event) => {
  if (!held) return;
  held.at = snapped(placeOf(event));
  restart();
});
part("data").addEventListener("lostpointercapture", () => (held = null));

form.addEventListener("input", ({ target }) => (target === controls.preset ? load(target.value) : restart()));
controls.play.addEventListener("click", () => (timer ? pause() : play()));
controls.step.addEventListener("click", () => {
  pause();
  step();
});
controls.rewind.addEventListener("click", () => {
  pause();
  steps = 0;
  restart();
});

load("overlapping");
