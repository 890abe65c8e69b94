"use strict";

const GUTTER = 124;
const AXIS = 18;
const GROUP_GAP = 6;
const FEWEST_CYCLES = 12;
const COLOURED_PIPES = ["tensor", "memory", "fma", "fp16", "fp64", "alu", "special"];
const FONT = "11px system-ui, sans-serif";

// A lane is a row of the picture. Its blocks have a start, a length, a colour and an instruction's address.
function pipeLane(lane, cycles) {
  const blocks = [];
  let free = 0;
  let busy = 0;
  const idleUntil = (cycle, address) => {
    if (lane.pipe === "tensor" && cycle > free) {
      blocks.push({ start: free, length: cycle - free, colour: "gap", address });
    }
  };
  for (const { cycle, cycles: length, warp, address } of lane.spans) {
    idleUntil(cycle, address);
    blocks.push({ start: cycle, length, colour: lane.pipe, address, warp, issued: true });
    busy += Math.max(0, Math.min(cycle + length, cycles) - Math.max(cycle, free));
    free = Math.max(free, cycle + length);
  }
  idleUntil(cycles, null);
  return {
    label: lane.scheduler === null ? lane.pipe : `${lane.pipe} ${lane.scheduler}`,
    figure: `${Math.round((100 * busy) / cycles)}%`,
    group: lane.pipe,
    height: lane.pipe === "tensor" && lane.scheduler === null ? 24 : 15,
    optional: lane.pipe !== "tensor" && lane.pipe !== "memory",
    blocks,
  };
}

function warpLane(lane, instructions, height) {
  const stalls = [];
  const issues = [];
  for (const { cycle, address, stalls: reasons } of lane.events) {
    let start = cycle - Object.values(reasons).reduce((sum, each) => sum + each, 0);
    for (const [reason, length] of Object.entries(reasons)) {
      stalls.push({ start, length, colour: reason, address, warp: lane.warp });
      start += length;
    }
    const pipe = instructions[address][1].split("_")[0];
    const colour = COLOURED_PIPES.includes(pipe) ? pipe : "other";
    issues.push({ start: cycle, length: 1, colour, address, warp: lane.warp, issued: true });
  }
  // Later blocks are drawn on top, and an issue must stay visible at any zoom.
  issues.sort((a, b) => (a.colour === "tensor") - (b.colour === "tensor"));
  const blocks = stalls.concat(issues);
  return { label: `warp ${lane.warp}`, figure: `sched ${lane.scheduler}`, group: lane.scheduler, height, blocks };
}

class Timeline {
  constructor(card) {
    const { timeline, instructions, reasons } = JSON.parse(card.querySelector("script").textContent);
    Object.assign(this, { card, instructions, reasons, cycles: timeline.cycles, trips: timeline.trip_starts });
    this.canvas = card.querySelector("canvas");
    this.listing = card.parentElement.querySelector(".listing");
    const height = timeline.warps.length > 16 ? 11 : 15;
    this.pipes = timeline.pipes.map((lane) => pipeLane(lane, this.cycles));
    this.warps = timeline.warps.map((lane) => warpLane(lane, instructions, height));
    this.from = 0;
    this.span = this.cycles;
    this.chosen = null;
    this.writeLegend();
    this.listen();
    this.showAllPipes(!timeline.pipes.some((lane) => lane.pipe === "tensor") && this.pipes.length <= 14);
  }

  button(name) {
    return this.card.querySelector(`button[name=${name}]`);
  }

  showAllPipes(all) {
    this.allPipes = all;
    this.button("pipes").setAttribute("aria-pressed", all);
    this.lanes = this.pipes.filter((lane) => all || !lane.optional).concat(this.warps);
    this.height = AXIS;
    this.lanes.forEach((lane, index) => {
      if (index && lane.group !== this.lanes[index - 1].group) this.height += GROUP_GAP;
      if (index && lane === this.warps[0]) this.height += GROUP_GAP;
      lane.top = this.height;
      this.height += lane.height + 1;
    });
    this.canvas.style.height = `${this.height}px`;
    this.draw();
  }

  writeLegend() {
    const names = new Set(this.warps.flatMap((lane) => lane.blocks.map((block) => block.colour)));
    const entries = [...COLOURED_PIPES, "other", ...Object.keys(this.reasons)].filter((name) => names.has(name));
    if (names.has("tensor")) entries.unshift("gap");
    for (const name of entries) {
      const entry = document.createElement("span");
      const swatch = document.createElement("i");
      swatch.className = "swatch";
      swatch.style.background = `var(--${name},var(--other))`;
      entry.append(swatch, name === "gap" ? "tensor pipe idle" : name);
      entry.title = this.reasons[name] ?? "";
      this.card.querySelector(".legend").append(entry);
    }
  }

  listen() {
    const canvas = this.canvas;
    this.button("in").onclick = () => this.zoom(0.5);
    this.button("out").onclick = () => this.zoom(2);
    this.button("all").onclick = () => this.show(0, this.cycles);
    this.button("pipes").onclick = () => this.showAllPipes(!this.allPipes);
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.onkeydown = (event) => this.key(event);
    canvas.ondblclick = (event) => this.zoom(0.5, this.cycleAt(event));
    canvas.onpointerdown = (event) => {
      this.drag = { x: event.clientX, from: this.from, moved: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = (event) => {
      if (!this.drag?.moved) this.choose(this.blockAt(event)?.address ?? null, true);
      this.drag = null;
    };
    canvas.onpointerleave = canvas.onpointercancel = () => {
      this.drag = null;
      this.card.querySelector(".tip").hidden = true;
    };
    this.listing.onclick = (event) => {
      const address = Number(event.target.closest("tbody tr")?.dataset.address);
      this.choose(address === this.chosen || Number.isNaN(address) ? null : address, false);
    };
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  // Pixels for each cycle.
  get scale() {
    return (this.canvas.clientWidth - GUTTER) / this.span;
  }

  cycleAt(event) {
    return this.from + (event.offsetX - GUTTER) / this.scale;
  }

  blockAt(event) {
    const lane = this.lanes.find(({ top, height }) => event.offsetY >= top && event.offsetY <= top + height);
    if (!lane || event.offsetX < GUTTER) return undefined;
    const cycle = this.cycleAt(event);
    const least = 1 / this.scale;
    return lane.blocks.findLast(({ start, length }) => cycle >= start && cycle < start + Math.max(length, least));
  }

  show(from, span) {
    this.span = span;
    this.from = Math.max(0, Math.min(from, this.cycles - span));
    this.draw();
  }

  zoom(factor, around = this.from + this.span / 2) {
    const span = Math.min(this.cycles, Math.max(FEWEST_CYCLES, this.span * factor));
    this.show(around - ((around - this.from) * span) / this.span, span);
  }

  wheel(event) {
    if (event.ctrlKey || event.metaKey) {
      this.zoom(Math.exp(Math.max(-40, Math.min(event.deltaY, 40)) / 100), this.cycleAt(event));
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.show(this.from + event.deltaX / this.scale, this.span);
    } else {
      return;
    }
    event.preventDefault();
  }

  key(event) {
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    const step = { ArrowLeft: -0.2, ArrowRight: 0.2 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(factor || step)) return;
    if (factor) this.zoom(factor);
    else this.show(this.from + step * this.span, this.span);
    event.preventDefault();
  }

  move(event) {
    if (this.drag && (this.drag.moved || Math.abs(event.clientX - this.drag.x) > 3)) {
      this.drag.moved = true;
      this.show(this.drag.from - (event.clientX - this.drag.x) / this.scale, this.span);
    }
    const tip = this.card.querySelector(".tip");
    const block = this.drag?.moved ? undefined : this.blockAt(event);
    tip.hidden = !block;
    if (!block) return;
    tip.textContent = this.describe(block);
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight)}px`;
  }

  describe({ start, length, colour, address, warp, issued }) {
    const time = `${length} cycle${length === 1 ? "" : "s"} from cycle ${start}`;
    if (address === null) return `The tensor pipe is idle for at least ${time}`;
    const instruction = `${address.toString(16).padStart(4, "0")} ${this.instructions[address][0]}`;
    if (colour === "gap") return `The tensor pipe is idle for ${time}, until\n${instruction}`;
    if (issued) return `${instruction}\nwarp ${warp}, ${this.instructions[address][1]}: ${time}`;
    return `${instruction}\nwarp ${warp} stalls for ${time}\n${colour}: ${this.reasons[colour]}`;
  }

  choose(address, reveal) {
    this.chosen = address;
    this.listing.querySelector(".chosen")?.classList.remove("chosen");
    const row = this.listing.querySelector(`tr[data-address="${address}"]`);
    row?.classList.add("chosen");
    // Only the listing scrolls, so that the timeline stays under the pointer.
    if (row && reveal) this.listing.parentElement.scrollTop = row.offsetTop - 60;
    this.draw();
  }

  draw() {
    const width = this.canvas.clientWidth;
    if (width <= GUTTER || !this.cycles) return;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    const style = getComputedStyle(this.canvas);
    const colours = {};
    const colour = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`) || colour("other"));
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = FONT;
    context.textBaseline = "middle";
    for (const lane of this.lanes) this.drawLane(context, lane, width, colour);
    this.drawAxis(context, width, colour);
    const [first, last] = [this.from, this.from + this.span].map(Math.round);
    this.card.querySelector("output").textContent = `cycles ${first} to ${last} of ${this.cycles}`;
  }

  drawLane(context, { label, figure, top, height, blocks }, width, colour) {
    const scale = this.scale;
    const middle = top + height / 2 + 0.5;
    context.fillStyle = colour("track");
    context.fillRect(GUTTER, top, width - GUTTER, height);
    context.textAlign = "center";
    for (const block of blocks) {
      const left = Math.max(GUTTER, GUTTER + (block.start - this.from) * scale);
      const right = Math.min(width, GUTTER + (block.start + block.length - this.from) * scale);
      if (right <= left) continue;
      const size = right - left;
      context.globalAlpha = this.chosen === null || block.address === this.chosen ? 1 : 0.25;
      context.fillStyle = colour(block.colour);
      context.fillRect(left, top, size > 6 ? size - 0.6 : Math.max(size, block.issued ? 0.8 : 0), height);
      const text = size > 16 && this.labelOf(block);
      if (text && context.measureText(text).width < size - 4) {
        context.fillStyle = colour(block.issued ? "card" : block.colour === "gap" ? "gap-text" : "text");
        context.fillText(text, left + size / 2, middle);
      }
    }
    context.globalAlpha = 1;
    context.textAlign = "right";
    context.fillStyle = colour("faint");
    context.fillText(figure, GUTTER - 6, middle);
    context.textAlign = "left";
    context.fillStyle = colour("text");
    context.fillText(label, 0, middle);
  }

  labelOf({ colour, length, address, issued }) {
    if (issued) return this.instructions[address][0].match(/(?:^|\s)([A-Z]\w*)/)?.[1];
    if (colour !== "gap") return colour;
    return length * this.scale > 60 ? `${length} idle` : String(length);
  }

  drawAxis(context, width, colour) {
    const x = (cycle) => GUTTER + (cycle - this.from) * this.scale;
    const rough = Math.max(1, 70 / this.scale);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
    context.fillStyle = colour("faint");
    context.fillText("cycle", 0, 7);
    for (let cycle = Math.ceil(this.from / step) * step; x(cycle) < width - 30; cycle += step) {
      context.fillRect(x(cycle), 2, 1, AXIS - 4);
      context.fillText(cycle, x(cycle) + 4, 7);
    }
    context.fillStyle = colour("text");
    for (const cycle of this.trips.filter((each) => each > this.from)) {
      for (let y = this.warps[0].top - GROUP_GAP; y < this.height; y += 6) context.fillRect(x(cycle), y, 1, 3);
    }
  }
}

for (const card of document.querySelectorAll(".timeline")) new Timeline(card);
