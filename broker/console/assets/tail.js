// The live tail. The server renders and escapes the rows, and says where to ask for the next ones.
"use strict";

const MAX_ROWS = 200;
const REST_MS = 300;
const RETRY_MS = 2000;

const rows = document.querySelector("#tail tbody");
const state = document.querySelector("#tail-state");
const pause = document.querySelector("#tail-pause");
let next = rows.dataset.next;
let running = null;

async function ask(signal) {
  const response = await fetch(next, { signal });
  const answer = new DOMParser().parseFromString(await response.text(), "text/html");
  const news = answer.querySelector("tbody[data-next]");
  if (!news) throw new Error(answer.querySelector("#failure")?.textContent ?? `The server answered ${response.status}.`);
  signal.throwIfAborted();
  next = news.dataset.next;
  rows.prepend(...news.rows);
  while (rows.rows.length > MAX_ROWS) rows.deleteRow(-1);
}

function say(text, kind) {
  if (state.textContent !== text) state.textContent = text;
  state.className = `badge ${kind}`;
}

async function follow(signal) {
  say("Live", "good");
  while (!signal.aborted) {
    let rest = REST_MS;
    try {
      await ask(signal);
      say("Live", "good");
    } catch (error) {
      if (signal.aborted) return;
      say(`${error instanceof TypeError ? "The server does not answer." : error.message} Trying again.`, "bad");
      rest = RETRY_MS;
    }
    await new Promise((resolve) => setTimeout(resolve, rest));
  }
}

// A hidden tab rests too: a browser gives all its tabs only a few connections to one server.
function update() {
  running?.abort();
  running = new AbortController();
  if (pause.ariaPressed === "true" || document.hidden) say("Paused", "warn");
  else follow(running.signal);
}

pause.addEventListener("click", () => {
  pause.ariaPressed = pause.ariaPressed !== "true";
  update();
});
document.addEventListener("visibilitychange", update);
update();
