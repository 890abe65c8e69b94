
// Links, the browser's history and the keyboard. The address names a kernel, or a row of one of its listings.

const KEYS = { "+": "in", "=": "in", "-": "out", 0: "all", n: "next", p: "previous", j: "down", k: "up" };
const KEYS_IN_SIGHT = { ArrowLeft: "left", ArrowRight: "right", Escape: "clear" };
const KEYS_IN_USE = { ArrowUp: "up", ArrowDown: "down" };

const main = document.querySelector("main");
const overview = document.getElementById("overview");
let timelines = [];
// The timeline that was last clicked, or led to.
let inUse;

function startTimelines() {
  timelines = [...main.querySelectorAll(".workbench")].map((card) => new Timeline(card));
}

async function unpack(script) {
  const bytes = Uint8Array.from(atob(script.textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// Only the kernel that is open is in the document.
async function openKernel(name) {
  const packed = document.getElementById(`packed-${name}`);
  if (packed && main.firstElementChild?.id === name) return;
  const markup = packed ? await unpack(packed) : "";
  if (!location.hash.slice(1).startsWith(name)) return;
  main.innerHTML = markup;
  overview.hidden = Boolean(packed);
  document.querySelector("nav").hidden = !packed;
  startTimelines();
  scrollTo(0, 0);
}

function showRow(row, marks) {
  for (const each of main.querySelectorAll("tr[data-address]")) {
    each.classList.toggle("marked", marks.includes(each.dataset.address));
  }
  inUse = timelines.find(({ card }) => card.contains(row));
  if (inUse) {
    // The card is no taller than the window, so this shows both the picture and the row.
    inUse.card.scrollIntoView({ block: "nearest" });
    inUse.chooseInstruction(Number(row.dataset.address));
  } else {
    main.querySelector(".launch tr.chosen")?.classList.remove("chosen");
    row.classList.add("chosen");
    row.closest("details").open = true;
    row.scrollIntoView({ block: "center" });
  }
}

async function follow() {
  const id = location.hash.slice(1);
  const { scroll, marks = [] } = history.state ?? {};
  if (overview) await openKernel(id.split("-")[0]);
  const row = document.getElementById(id);
  inUse = undefined;
  if (row?.matches("tr")) showRow(row, marks);
  if (scroll !== undefined) scrollTo(0, scroll);
}

function go(link) {
  history.replaceState({ ...history.state, scroll: scrollY }, "");
  history.pushState({ marks: link.dataset.marks?.split(" ") }, "", link.hash);
  follow();
}

function heightInSight({ card }) {
  const { top, bottom } = card.getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0);
}

// Keys need no focus: they go to the timeline that is most in sight, or else to the nearest.
document.addEventListener("keydown", (event) => {
  const [timeline] = [...timelines].sort((a, b) => heightInSight(b) - heightInSight(a));
  if (!timeline || event.ctrlKey || event.metaKey || event.altKey) return;
  const isInUse = timeline === inUse || timeline.card.contains(event.target);
  const keys = { ...KEYS, ...(heightInSight(timeline) > 0 && KEYS_IN_SIGHT), ...(isInUse && KEYS_IN_USE) };
  if (!keys[event.key]) return;
  event.preventDefault();
  timeline.card.scrollIntoView({ block: "nearest" });
  timeline.actions[keys[event.key]]();
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']") ?? event.target.closest(".program tr")?.querySelector("a");
  inUse = timelines.find(({ card }) => card.contains(event.target));
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link);
});

addEventListener("popstate", follow);
startTimelines();
follow();
