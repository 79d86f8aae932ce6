// The page's half of panel.py. It shows what the program has, and sends [control, value].

const TICK = 500; // ms. Silence is counted in ticks, which a busy page does not get.
const SILENT = 6; // ticks, after which the page says that it has no connection
const DEAD = 20; // ticks, after which it tries another socket
const FIRST_FRAMES = 5; // without a graphics card, each of these can take seconds
const ENDED = "The program has ended. Run it again, and this page connects by itself.";
const LOST = "The program does not answer. The picture is old.";
const STOP_ON_ITS_WAY = "The stop has NOT arrived yet. This page keeps sending it.";

const part = (id) => document.getElementById(id);
let socket, state, layout;
let connected = false;
let silence = 0;
let sent = 0; // requests on this socket
let frames = 0; // drawn since the robot came
let rows = [];
let stopRequest = null; // the number of the request for a stop that the program has yet to serve

function connect() {
  if (socket) {
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  }
  socket = new WebSocket(`ws://${location.host}/panel`);
  connected = false;
  silence = sent = 0;
  for (const row of rows) row.request = 0;
  socket.onopen = () => {
    if (stopRequest) stop();
    if (frames >= FIRST_FRAMES) socket.send("drawn");
  };
  socket.onmessage = ({ data }) => {
    state = JSON.parse(data);
    connected = true;
    silence = 0;
    if (state.served >= stopRequest) stopRequest = null;
    show();
  };
  socket.onclose = () => {
    connected = false;
    show();
  };
}

// Returns the request's number, or Infinity if it could not be sent.
function send(name, value) {
  if (socket.readyState !== WebSocket.OPEN) return Infinity;
  socket.send(JSON.stringify([name, value]));
  return ++sent;
}

function stop() {
  stopRequest = send(part("stop").textContent, true);
  show();
}

// A run that waits for the page begins at "drawn". The readouts come with the robot.
function countFrame() {
  if (part("velocity-0")) frames += 1;
  if (frames < FIRST_FRAMES) requestAnimationFrame(countFrame);
  else if (socket.readyState === WebSocket.OPEN) socket.send("drawn");
}

function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function show() {
  if (!state) return;
  const live = connected && !state.ended;
  const mode = live ? state.mode : state.ended ? "ended" : "no connection";
  const lines = live ? state.lines : [state.ended ? ENDED : LOST];
  const title = `${state.title} - soft_locomotion`;
  if (document.title !== title) document.title = title;
  write(part("title"), state.title);
  write(part("mode"), mode);
  write(part("remark"), live ? state.remark : "");
  write(part("lines"), [...(stopRequest ? [STOP_ON_ITS_WAY] : []), ...lines].join("\n"));
  part("mode").dataset.mode = mode;
  part("headline").title = state.remark;
  part("stop").hidden = !state.controls.some(({ kind }) => kind === "stop");
  // Only the stop waits for a connection. Any other request would come as a surprise by then.
  part("stop").disabled = state.ended;
  part("controls").disabled = !live;

  const controls = state.controls.filter(({ kind }) => kind !== "stop");
  const wanted = JSON.stringify(controls.map(({ name, options, scale }) => [name, options, scale]));
  if (wanted !== layout) {
    layout = wanted;
    rows = controls.map(makeRow);
    part("controls").replaceChildren(...rows.map(({ element }) => element));
  }
  rows.forEach((row, index) => {
    const { value, disabled } = controls[index];
    for (const input of row.inputs) input.disabled = disabled;
    if (state.served >= row.request) row.show?.(value);
  });
}

function make(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function makeRow(control) {
  const { kind, name, options, hint } = control;
  const row = { request: 0, inputs: [] };
  const ask = (value) => (row.request = send(name, value));
  const button = (text, value) => make("button", { textContent: text, onclick: () => ask(value) });
  if (kind === "heading") return { ...row, element: make("h2", { textContent: control.value }) };
  if (kind === "button") row.inputs = [button(name, true)];
  if (kind === "buttons") row.inputs = options.map((option) => button(option, option));
  if (kind === "number") Object.assign(row, makeNumber(control, ask));
  if (kind === "switch") {
    const box = make("input", { type: "checkbox", ariaLabel: name });
    box.oninput = () => ask(box.checked);
    Object.assign(row, { inputs: [box], show: (value) => (box.checked = value) });
  }
  if (kind === "choice") {
    const list = make("select", { ariaLabel: name, oninput: () => ask(list.value) });
    list.append(...options.map((option) => new Option(option, option)));
    const show = (value) => list.value === value || (list.value = value);
    Object.assign(row, { inputs: [list], show });
  }
  row.element = make("div", { title: hint });
  if (kind !== "button") row.element.append(make("span", { textContent: name }));
  row.element.append(...row.inputs);
  return row;
}

// The box sends its text at Enter or on leaving it. The program checks it, and has the last word.
function makeNumber({ name, scale: [least, most, step] }, ask) {
  // The slider's ends are whole steps, so that it can be set to zero.
  const min = (step * Math.ceil(least / step - 1e-6)).toFixed(6);
  const max = (step * Math.floor(most / step + 1e-6)).toFixed(6);
  const slider = make("input", { type: "range", min, max, step, ariaLabel: name });
  const box = make("input", { type: "text", autocomplete: "off", ariaLabel: name });
  let held = false;
  let typed = false;
  slider.onpointerdown = () => (held = true);
  for (const event of ["pointerup", "pointercancel"]) addEventListener(event, () => (held = false));
  slider.oninput = () => ask((box.value = slider.value));
  box.onfocus = () => box.select();
  box.oninput = () => (typed = true);
  box.onblur = () => {
    if (typed) ask(box.value);
    typed = false;
  };
  box.onkeydown = ({ key }) => {
    if (key === "Escape") typed = false;
    if (key === "Enter") box.onblur();
    if (key === "Enter" || key === "Escape") box.select();
  };
  const show = (value) => {
    const text = String(Number(value.toPrecision(13)));
    if (!held) slider.value = text;
    const focused = document.activeElement === box;
    typed &&= focused;
    if (typed || box.value === text) return;
    box.value = text;
    if (focused) box.select(); // so that the next key replaces it
  };
  return { inputs: [slider, box], show };
}

// A press counts, even if the pointer slides off. The click is for the keyboard.
part("stop").onpointerdown = ({ button }) => button === 0 && !state.ended && stop();
part("stop").onclick = ({ detail }) => detail === 0 && stop();
// viser would move the camera.
part("panel").onkeydown = (event) => event.stopPropagation();

connect();
countFrame();
setInterval(() => {
  silence += 1;
  if (silence >= SILENT) connected = false;
  if (socket.readyState === WebSocket.CLOSED || silence >= (stopRequest ? SILENT : DEAD)) connect();
  show();
}, TICK);
