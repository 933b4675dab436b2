// The page: the form, the result, and the store as it changes.

import { element, highlight, tinted } from "./highlight.js";
import { curlCommand, getHealth, getTasks, Outage, postTexts } from "./server.js";

const POLL_MS = 3000;
const MAX_ROWS = 500;
const SAVED_TEXT = `text of ${location.pathname}`;

const server = document.body.dataset;
const byId = (id) => document.getElementById(id);
const form = byId("request");
const switchedOff = new Set(); // labels; one that is learned later starts switched on
let shownStore = null; // as JSON, since two stores can be at the same version
let shown = null; // the text that the result is for, and its summary
let wasServing = false;
let pending = null;

function requestBody() {
  const boxes = [...byId("labels").querySelectorAll("input")];
  const labels = boxes.filter((box) => box.checked).map((box) => box.value);
  const find = byId("find").value.split(",").map((name) => name.trim()).filter(Boolean);
  // Without `labels` the server runs all of the store's, or none of them beside names to find.
  const isImplied = labels.length === (find.length ? 0 : boxes.length);
  return {
    ...(!isImplied && { labels }),
    ...(find.length > 0 && { find }),
    mode: form.elements.mode.value,
    threshold: byId("threshold").valueAsNumber,
    nested: byId("nested").checked,
    explain: true,
    texts: [byId("text").value],
  };
}

function showRequest() {
  byId("threshold-value").textContent = byId("threshold").valueAsNumber.toFixed(2);
  byId("curl").textContent = curlCommand(requestBody(), server.keyed === "true");
}

function showSummary() {
  const outdated = shown !== null && shown.text !== byId("text").value;
  byId("result").classList.toggle("outdated", outdated);
  byId("summary").textContent = outdated ? "For an earlier text. Press Extract." : (shown?.summary ?? "");
}

/** In this tab alone, and only until it is closed. A browser may refuse the storage, or the text's size. */
function withStorage(use) {
  try {
    use(sessionStorage);
  } catch {}
}

function saveText() {
  withStorage((storage) => {
    storage.removeItem(SAVED_TEXT);
    storage.setItem(SAVED_TEXT, byId("text").value);
  });
}

async function extract() {
  pending?.abort(); // the server then stops working on it
  const { signal } = (pending = new AbortController());
  const body = requestBody();
  const started = performance.now();
  byId("result").ariaBusy = "true";
  try {
    if (body.labels?.length === 0) throw new Error("Choose at least one label, or type a name to find.");
    const { version, results } = await postTexts(body, signal);
    const count = results[0].entities.length;
    const took = Math.round(performance.now() - started);
    shown = { text: body.texts[0], summary: `${count} found in ${took} ms, by version ${version}` };
    showResult(body.texts[0], results[0]);
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof Outage || error.status === 503) wasServing = false;
    showError(error);
  }
  byId("result").ariaBusy = "false";
}

function showError({ message }) {
  shown = null;
  showResult("", { entities: [] });
  showNotice(message);
}

function showNotice(message) {
  if (byId("error").textContent !== message) byId("error").textContent = message; // or it is read aloud again
  byId("error").hidden = !message;
}

function showResult(text, { entities, warnings = [] }) {
  const notes = [...warnings];
  if (entities.length > MAX_ROWS) notes.push(`The table lists the first ${MAX_ROWS} entities.`);
  showSummary();
  showNotice("");
  byId("highlighted").replaceChildren(highlight(text, entities));
  byId("warnings").replaceChildren(...notes.map((note) => element("li", "", note)));
  byId("entities").hidden = entities.length === 0;
  byId("entities").tBodies[0].replaceChildren(...entities.slice(0, MAX_ROWS).map(entityRow));
}

const badge = (label) => tinted(element("span", "badge", label), label);

function entityRow({ text, label, start, end, score, source }) {
  const cells = [
    element("td", "name", text),
    element("td", "", badge(label)),
    element("td", "wide note", `${start}–${end}`),
    element("td", "number", score.toFixed(2)),
    element("td", "", element("span", `source ${source}`, source)),
  ];
  return element("tr", "", ...cells);
}

function taskRow({ name, labels, f1 }) {
  const scores = Object.keys(f1).length
    ? ["fast", "cascade", "generate"].map((mode) => element("td", "number", f1[mode]?.toFixed(1) ?? "–"))
    : [Object.assign(element("td", "note", "not measured"), { colSpan: 3 })];
  return element("tr", "", element("td", "name", name), element("td", "wide", ...labels.map(badge)), ...scores);
}

function labelChip(label) {
  const box = Object.assign(element("input"), { type: "checkbox", value: label, checked: !switchedOff.has(label) });
  box.addEventListener("change", () => switchedOff[box.checked ? "delete" : "add"](label));
  return tinted(element("label", "chip", box, label), label);
}

function showStore({ tasks }) {
  const none = element("span", "note", "None yet. Add some with gencner learn.");
  const chips = tasks.flatMap((task) => task.labels).map(labelChip);
  byId("labels").replaceChildren(...(chips.length ? chips : [none]));
  byId("tasks").tBodies[0].replaceChildren(...tasks.map(taskRow));
  showRequest();
}

function showHealth(state, brief, details) {
  Object.assign(byId("health"), { className: state, title: details });
  if (byId("health").textContent !== brief) byId("health").textContent = brief;
}

/** A task that is learned while the page is open appears by itself, and so does the end of an outage. */
async function followServer() {
  try {
    const { status, version, problems = {} } = await getHealth();
    const store = version === null ? null : await getTasks();
    const isNew = store !== null && JSON.stringify(store) !== shownStore;
    const isServing = status === "ok" || status === "degraded";
    const isBack = isServing && !wasServing;
    wasServing = isServing;
    showHealth(status, status === "ok" ? `version ${version}` : status, Object.values(problems).join("\n"));
    if (isNew) {
      shownStore = JSON.stringify(store);
      showStore(store);
    }
    if (isNew || isBack) extract();
    else if (store === null) showNotice("The server is loading its models.");
  } catch (error) {
    wasServing = false;
    showHealth(error.state ?? "offline", error.brief ?? "offline", error.message);
    showNotice(error.message);
  }
  setTimeout(followServer, POLL_MS);
}

async function copyCurl() {
  const button = byId("copy");
  try {
    await navigator.clipboard.writeText(byId("curl").textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(byId("curl")); // plain HTTP to another host has no clipboard API
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy as curl"), 1500);
}

for (const radio of form.elements.mode) {
  radio.checked = radio.value === server.mode;
  radio.disabled = !server.modes.split(" ").includes(radio.value);
}
withStorage((storage) => (byId("text").value = storage.getItem(SAVED_TEXT) ?? byId("text").value));
form.addEventListener("input", showRequest);
byId("text").addEventListener("input", showSummary);
byId("text").addEventListener("input", saveText);
form.addEventListener("change", ({ target }) => target !== byId("text") && extract());
form.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) extract();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  extract();
});
byId("text").addEventListener("paste", () => setTimeout(extract));
byId("copy").addEventListener("click", copyCurl);
showRequest();
followServer();
