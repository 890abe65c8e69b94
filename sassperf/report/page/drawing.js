"use strict";

// The picture of a timeline: its lanes, the stretch that is shown, and how both are drawn.

const AXIS = 18;
const GROUP_GAP = 6;
const FEWEST_CYCLES = 12;
const COLOURED_PIPES = ["tensor", "memory", "fma", "fp16", "fp64", "alu", "special"];
const FONT = "11px system-ui, sans-serif";

const colourOfPipe = (pipe) => (COLOURED_PIPES.includes(pipe) ? pipe : "other");

// A lane is a row of the picture. Its blocks have a start, a length, a colour and an instruction's address.
function pipeLane([pipe, scheduler, spans], data) {
  const gaps = pipe === "tensor" ? data.gaps.filter((gap) => gap.scheduler === scheduler) : [];
  const blocks = gaps.map((gap) => Object.assign(gap, { colour: "gap" }));
  let free = 0;
  let busy = 0;
  let hasMatrixWork = false;
  for (const [start, length, warp, address] of spans) {
    const colour = colourOfPipe(data.sites[address][1]);
    blocks.push({ start, length, colour, address, warp, issued: true });
    busy += Math.max(0, Math.min(start + length, data.cycles) - Math.max(start, free));
    free = Math.max(free, start + length);
    hasMatrixWork ||= colour === "tensor";
  }
  const name = pipe === "tensor" && !hasMatrixWork ? "scalar fp16" : pipe;
  return {
    label: scheduler === null ? name : `${name} ${scheduler}`,
    meaning: data.names[pipe],
    figure: `${Math.round((100 * busy) / data.cycles)}%`,
    group: name,
    height: name === "tensor" && scheduler === null ? 24 : 15,
    optional: name !== "tensor" && name !== "memory",
    blocks,
  };
}

function warpLane([warp, scheduler, events], data) {
  const stalls = [];
  const issues = [];
  for (const [cycle, address, ...waits] of events) {
    let end = cycle;
    for (let at = waits.length - 3; at >= 0; at -= 3) {
      const [stall, length, cause] = [data.stalls[waits[at]], waits[at + 1], waits[at + 2]];
      end -= length;
      stalls.push({ start: end, length, colour: stall.colour, stall, address, cause, warp });
    }
    issues.push({ start: cycle, length: 1, colour: colourOfPipe(data.sites[address][1]), address, warp, issued: true });
  }
  // Later blocks are drawn on top, and an issue must stay visible at any zoom.
  issues.sort((a, b) => (a.colour === "tensor") - (b.colour === "tensor"));
  const height = data.warps.length > 16 ? 11 : 15;
  return { warp, label: `warp ${warp}`, figure: `sched ${scheduler}`, group: scheduler, height, blocks: stalls.concat(issues) };
}

class Picture {
  constructor(canvas, data, onDrawn) {
    Object.assign(this, { canvas, data, onDrawn, from: 0, span: data.cycles });
    this.pipes = data.pipes.map((lane) => pipeLane(lane, data));
    this.warps = data.warps.map((lane) => warpLane(lane, data));
    // The instruction whose blocks stand out, and the block that has a frame.
    this.address = null;
    this.block = null;
  }

  // The width of the lanes' labels.
  get gutter() {
    return this.canvas.clientWidth < 600 ? 62 : 124;
  }

  // Pixels for each cycle.
  get scale() {
    return (this.canvas.clientWidth - this.gutter) / this.span;
  }

  layOut(allPipes) {
    this.lanes = this.pipes.filter((lane) => allPipes || !lane.optional).concat(this.warps);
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

  cycleAt(clientX) {
    return this.from + (clientX - this.canvas.getBoundingClientRect().left - this.gutter) / this.scale;
  }

  laneAt({ clientY }) {
    const y = clientY - this.canvas.getBoundingClientRect().top;
    const isUnderAxis = y < this.canvas.parentElement.scrollTop + AXIS;
    return isUnderAxis ? undefined : this.lanes.find(({ top, height }) => y >= top && y <= top + height);
  }

  laneOf(block) {
    return this.lanes.find(({ blocks }) => blocks.includes(block));
  }

  // Many warps do not fit, and the picture then scrolls within its frame.
  isInSight({ top, height }) {
    const { scrollTop, clientHeight } = this.canvas.parentElement;
    return top >= scrollTop + AXIS && top + height <= scrollTop + clientHeight;
  }

  revealLane(lane) {
    const frame = this.canvas.parentElement;
    if (!this.isInSight(lane)) frame.scrollTop = lane.top - frame.clientHeight / 2;
  }

  blockAt(event) {
    const lane = this.laneAt(event);
    const cycle = this.cycleAt(event.clientX);
    if (!lane || cycle < this.from) return undefined;
    const least = 1 / this.scale;
    return lane.blocks.findLast(({ start, length }) => cycle >= start && cycle < start + Math.max(length, least));
  }

  show(from, span) {
    this.span = Math.min(this.data.cycles, Math.max(FEWEST_CYCLES, span));
    this.from = Math.max(0, Math.min(from, this.data.cycles - this.span));
    this.draw();
  }

  zoom(factor, around = this.from + this.span / 2) {
    const span = Math.min(this.data.cycles, Math.max(FEWEST_CYCLES, this.span * factor));
    this.show(around - ((around - this.from) * span) / this.span, span);
  }

  // Centres a stretch, near enough that it can be seen and far enough that it fits.
  bringIntoView(start, length) {
    const span = Math.min(Math.max(this.span, 1.5 * length), Math.max(6 * length, 160));
    this.show(start + length / 2 - span / 2, span);
  }

  draw() {
    const width = this.canvas.clientWidth;
    if (width <= this.gutter || !this.data.cycles) return;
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
    this.drawFrame(context, width, colour);
    this.drawAxis(context, width, colour);
    this.onDrawn();
  }

  drawLane(context, { label, figure, top, height, blocks }, width, colour) {
    const { scale, gutter } = this;
    const middle = top + height / 2 + 0.5;
    context.fillStyle = colour("track");
    context.fillRect(gutter, top, width - gutter, height);
    context.textAlign = "center";
    for (const block of blocks) {
      const left = Math.max(gutter, gutter + (block.start - this.from) * scale);
      const right = Math.min(width, gutter + (block.start + block.length - this.from) * scale);
      if (right <= left) continue;
      const size = right - left;
      const standsOut = this.address === null || block.address === this.address || block.cause === this.address;
      context.globalAlpha = standsOut ? 1 : 0.3;
      context.fillStyle = colour(block.colour);
      context.fillRect(left, top, size > 6 ? size - 0.6 : Math.max(size, block.issued ? 0.8 : 0), height);
      const text = size > 16 && this.labelOf(block, size);
      if (text && context.measureText(text).width < size - 4) {
        context.fillStyle = colour(block.issued ? "card" : block.colour === "gap" ? "gap-text" : "text");
        context.fillText(text, left + size / 2, middle);
      }
    }
    context.globalAlpha = 1;
    context.textAlign = "right";
    context.fillStyle = colour("faint");
    if (gutter > 100) context.fillText(figure, gutter - 6, middle);
    context.textAlign = "left";
    context.fillStyle = colour("text");
    context.fillText(label, 0, middle, gutter > 100 ? 88 : gutter - 4);
  }

  labelOf({ length, address, issued, stall, whole }, size) {
    if (issued) return this.data.sites[address][0].match(/(?:^|\s)([A-Z]\w*)/)?.[1];
    if (stall) return stall.text.replace(/^wait for (a )?/, "");
    return `${length}${whole ? "" : "+"}${size > 60 ? " idle" : ""}`;
  }

  x(cycle) {
    return this.gutter + (cycle - this.from) * this.scale;
  }

  drawAxis(context, width, colour) {
    const rough = Math.max(1, 70 / this.scale);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
    context.fillStyle = colour("text");
    for (const cycle of this.data.starts.filter((each) => each > this.from)) {
      for (let y = this.warps[0].top - GROUP_GAP; y < this.height; y += 6) context.fillRect(this.x(cycle), y, 1, 3);
    }
    context.translate(0, this.canvas.parentElement.scrollTop);
    context.fillStyle = colour("card");
    context.fillRect(0, -1, width, AXIS);
    context.fillStyle = colour("faint");
    context.fillText("cycle", 0, 7);
    for (let cycle = Math.ceil(this.from / step) * step; this.x(cycle) < width - 36; cycle += step) {
      context.fillRect(this.x(cycle), 2, 1, AXIS - 4);
      context.fillText(cycle, this.x(cycle) + 4, 7);
    }
  }

  // A gap's frame runs down through the warps, to show what they do in it.
  drawFrame(context, width, colour) {
    const lane = this.block && this.laneOf(this.block);
    if (!lane) return;
    const left = Math.max(this.gutter, this.x(this.block.start));
    const right = Math.min(width, this.x(this.block.start + this.block.length));
    const height = this.block.activities ? this.height - lane.top - 1 : lane.height;
    context.strokeStyle = colour(this.block.activities ? "gap-text" : "text");
    context.lineWidth = 1.5;
    if (right > left) context.strokeRect(left, lane.top, right - left, height);
  }
}
