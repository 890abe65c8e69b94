
// The controls of a timeline, the answer above it and the listing below it.

const HINT = "Click a stall, an issue or a row of the listing. Ctrl+wheel or a pinch zooms, and dragging pans.";
const MEASURED_GAPS = 24;

function element(name, className, ...children) {
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function swatch(colour) {
  const made = element("i", "swatch");
  made.style.background = `var(--${colour},var(--other))`;
  return made;
}

function placeOf(text) {
  const colon = text.lastIndexOf(":");
  return element("span", "place faint", element("span", "", text.slice(0, colon)), text.slice(colon));
}

const cyclesInWords = (count) => `${count} cycle${count === 1 ? "" : "s"}`;

class Timeline {
  constructor(card) {
    this.card = card;
    this.data = JSON.parse(card.querySelector("script").textContent);
    this.listing = card.querySelector(".listing");
    this.picture = new Picture(card.querySelector("canvas"), this.data, () => this.writeRange());
    this.pointers = new Map();
    this.writeLegend();
    this.listen();
    const { pipes } = this.picture;
    this.showAllPipes(!pipes.some((lane) => lane.group === "tensor") && pipes.length <= 8);
    // The page opens with the answer to the first question: why is there a gap?
    this.chooseBlock(this.data.gaps[0]);
  }

  find(selector) {
    return this.card.querySelector(selector);
  }

  rowOf(address) {
    return this.listing.querySelector(`tr[data-address="${address}"]`);
  }

  showAllPipes(all) {
    this.allPipes = all;
    this.find("button[name=pipes]").setAttribute("aria-pressed", all);
    this.picture.layOut(all);
  }

  writeRange() {
    const { from, span } = this.picture;
    this.find("output").textContent = `cycles ${Math.round(from)} to ${Math.round(from + span)} of ${this.data.cycles}`;
  }

  writeLegend() {
    const used = new Set(this.picture.warps.flatMap((lane) => lane.blocks.map((block) => block.colour)));
    const pipes = [...COLOURED_PIPES, "other"].filter((name) => used.has(name));
    const entries = pipes.map((name) => ({ colour: name, text: name, meaning: `an instruction issues: ${this.data.names[name] ?? name}` }));
    if (this.data.gaps.length) entries.unshift({ colour: "gap", text: "gap in the tensor pipe", meaning: "" });
    for (const { colour, text, meaning } of entries.concat(this.data.stalls)) {
      this.find(".legend").append(Object.assign(element("span", "", swatch(colour), text), { title: meaning }));
    }
  }

  listen() {
    const { picture } = this;
    const { canvas } = picture;
    this.actions = {
      in: () => picture.zoom(0.5),
      out: () => picture.zoom(2),
      all: () => picture.show(0, this.data.cycles),
      pipes: () => this.showAllPipes(!this.allPipes),
      next: () => this.stepGap(1),
      previous: () => this.stepGap(-1),
      left: () => picture.show(picture.from - picture.span / 5, picture.span),
      right: () => picture.show(picture.from + picture.span / 5, picture.span),
      clear: () => this.chooseBlock(undefined),
      up: () => this.stepRow(-1),
      down: () => this.stepRow(1),
    };
    for (const button of this.card.querySelectorAll("button")) button.onclick = this.actions[button.name];
    canvas.parentElement.onscroll = () => picture.draw();
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.ondblclick = (event) => picture.zoom(0.5, picture.cycleAt(event.clientX));
    canvas.onpointerdown = (event) => this.press(event);
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.release(event);
    canvas.onpointerleave = () => (this.find(".tip").hidden = true);
    this.listing.onclick = (event) => {
      const row = event.target.closest("tbody tr");
      if (row && !event.target.closest("a")) this.chooseInstruction(Number(row.dataset.address));
    };
    new ResizeObserver(() => picture.draw()).observe(canvas);
    new ResizeObserver(() => requestAnimationFrame(() => this.fitAnswer())).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => picture.draw());
  }

  wheel(event) {
    const { picture } = this;
    // A pinch on a touchpad arrives as Ctrl+wheel.
    if (event.ctrlKey || event.metaKey) {
      picture.zoom(Math.exp(Math.max(-40, Math.min(event.deltaY, 40)) / 100), picture.cycleAt(event.clientX));
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      picture.show(picture.from + event.deltaX / picture.scale, picture.span);
    } else {
      return;
    }
    event.preventDefault();
  }

  press(event) {
    this.picture.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, { x: event.clientX, y: event.clientY });
    this.hasMoved = this.pointers.size > 1;
  }

  // One finger pans. Two also zoom, by the change in their distance.
  move(event) {
    const { picture } = this;
    const before = this.pointers.get(event.pointerId);
    if (before && (this.hasMoved || Math.abs(event.clientX - before.x) > 3)) {
      this.hasMoved = true;
      const now = { x: event.clientX, y: event.clientY };
      const other = [...this.pointers.values()].find((each) => each !== before);
      const distance = ({ x, y }) => Math.max(10, Math.hypot(x - other.x, y - other.y));
      if (other) picture.zoom(distance(before) / distance(now), picture.cycleAt((before.x + other.x) / 2));
      picture.show(picture.from - (now.x - before.x) / this.pointers.size / picture.scale, picture.span);
      this.pointers.set(event.pointerId, now);
    }
    const tip = this.find(".tip");
    const block = picture.blockAt(event);
    const text = block && (block.title ?? element("p", "", ...this.sentence(block)).textContent);
    tip.textContent = text ?? picture.laneAt(event)?.meaning ?? "";
    tip.hidden = Boolean(before) || !tip.textContent;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight)}px`;
  }

  release(event) {
    const wasDown = this.pointers.delete(event.pointerId);
    if (wasDown && event.type === "pointerup" && !this.hasMoved) this.chooseBlock(this.picture.blockAt(event));
  }

  // An instruction, as a link to its row if it has one.
  mention(address) {
    const [text, , place] = this.data.sites[address];
    const mnemonic = text.split(" ").find((word) => !word.startsWith("@"));
    const row = this.rowOf(address);
    const name = element(row ? "a" : "span", "", `0x${address.toString(16).padStart(4, "0")} ${mnemonic}`);
    Object.assign(name, { title: text }, row && { href: `#${row.id}` });
    return element("span", "", element("code", "", name), " ", place && placeOf(place));
  }

  sentence({ start, length, address, cause, warp, stall }) {
    // It may have begun before the picture does.
    const time = start < 0 ? `${cyclesInWords(length)} until cycle ${start + length}` : `${cyclesInWords(length)} from cycle ${start}`;
    if (!stall) return [`Warp ${warp} issues `, this.mention(address), `: ${this.data.sites[address][1]}, ${time}.`];
    const caused = cause === address ? [] : [", caused by ", this.mention(cause)];
    return [`Warp ${warp} stalls for ${time} before `, this.mention(address), `: ${stall.text}`, ...caused, "."];
  }

  answerGap(gap) {
    const rank = `Gap ${this.data.gaps.indexOf(gap) + 1} of ${this.data.gaps.length} by length. `;
    const rows = gap.activities.map(({ share, text, colour, address, warps }) => {
      const who = element("span", "faint wide", warps && ` (the main activity of ${warps})`);
      const cause = address === undefined ? [] : [this.mention(address), who];
      const cells = [element("span", "", swatch(colour), text), element("span", "", ...cause)];
      return element("li", "", element("b", "number", share), ...cells);
    });
    return [element("p", "", element("b", "", rank), `${gap.title} Meanwhile its warps:`), element("ol", "", ...rows)];
  }

  answer(...content) {
    this.find(".answer").replaceChildren(...content);
    this.find(".answer").scrollTop = 0;
  }

  // As tall as the longest gaps' answers need, so that the picture stays under the pointer when it changes.
  fitAnswer() {
    const answer = this.find(".answer");
    const shown = [...answer.childNodes];
    answer.style.height = "auto";
    const heights = this.data.gaps.slice(0, MEASURED_GAPS).map((gap) => {
      answer.replaceChildren(...this.answerGap(gap));
      return answer.offsetHeight + 1;
    });
    answer.style.height = `${Math.max(0, ...heights)}px`;
    answer.replaceChildren(...shown);
  }

  // It never scrolls the page, which would move the picture between the clicks of a double click.
  chooseBlock(block) {
    const isGap = Boolean(block?.activities);
    Object.assign(this.picture, { block, address: block && !isGap ? block.address : null });
    if (isGap) this.answer(...this.answerGap(block));
    else this.answer(block ? element("p", "", ...this.sentence(block)) : element("p", "faint", HINT));
    this.markRow(block?.address);
    this.picture.draw();
  }

  stepGap(step) {
    const { gaps } = this.data;
    if (!gaps.length) return;
    const now = gaps.indexOf(this.picture.block);
    const gap = gaps[now < 0 ? 0 : (now + step + gaps.length) % gaps.length];
    this.chooseBlock(gap);
    this.picture.revealLane(this.picture.laneOf(gap));
    this.picture.bringIntoView(gap.start, gap.length);
  }

  stepRow(step) {
    const rows = [...this.listing.tBodies[0].rows];
    const row = rows[Math.max(0, rows.indexOf(this.find("tr.chosen")) + step)];
    if (row) this.chooseInstruction(Number(row.dataset.address));
  }

  // Pans to the issue that is nearest to the middle of the picture, with the stall before it.
  chooseInstruction(address) {
    const { picture } = this;
    const middle = picture.from + picture.span / 2;
    const blocks = picture.warps.flatMap((lane) => lane.blocks).filter((block) => block.address === address);
    const issues = blocks.filter(({ issued, start }) => issued && start < this.data.cycles);
    const inSight = new Set(picture.warps.filter((lane) => picture.isInSight(lane)).map((lane) => lane.warp));
    const distance = ({ start, warp }) => Math.abs(start - middle) + (inSight.has(warp) ? 0 : this.data.cycles);
    const [issue] = issues.sort((a, b) => distance(a) - distance(b));
    this.chooseBlock(issue);
    if (!issue) {
      this.answer(element("p", "", "No warp issues this instruction in the stretch that is shown."));
      this.markRow(address);
      return;
    }
    let start = issue.start;
    const endsThere = (block) => block.stall && block.warp === issue.warp && block.start + block.length === start;
    for (let stall; (stall = blocks.find(endsThere)); start = stall.start);
    picture.revealLane(picture.laneOf(issue));
    picture.bringIntoView(start, issue.start + 1 - start);
  }

  markRow(address) {
    this.find("tr.chosen")?.classList.remove("chosen");
    const row = this.rowOf(address);
    if (!row) return;
    row.classList.add("chosen");
    const frame = this.listing.parentElement;
    const top = row.offsetTop - frame.scrollTop;
    const isHidden = top < 2 * row.offsetHeight || top > frame.clientHeight - row.offsetHeight;
    if (isHidden) frame.scrollTop = row.offsetTop - frame.clientHeight / 2;
  }
}
